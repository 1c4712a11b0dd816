"""ConvNeXt (Liu et al., 2022), with timm's layer names."""

from collections.abc import Iterator, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.models import transformer
from unida_jax.models.layers.convolution import FeatureMap, depthwise
from unida_jax.models.layers.cpu import materialize
from unida_jax.models.precision import accumulator
from unida_jax.models.preprocessing import IMAGENET, Preprocessing
from unida_jax.models.transformer import INIT_STD, Dense, gelu, layer_tensors
from unida_jax.models.weights import Tensor

STEM, WINDOW = 4, 7


class Block(nn.Module):
    """A filter for each channel and an MLP for each pixel, added to a float32 stream."""

    epsilon: float
    dtype: jnp.dtype

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        width = x.shape[-1]
        kernel = self.param("kernel", nn.initializers.normal(INIT_STD), (WINDOW, WINDOW, 1, width))
        y = materialize(depthwise(x, kernel) + self.param("bias", nn.initializers.zeros, (width,)))
        y = materialize(nn.LayerNorm(self.epsilon, name="norm")(y).astype(self.dtype))
        y = Dense(4 * width, gelu, name="fc1")(y.reshape(len(x), -1, width))
        y = Dense(width, name="fc2")(y).reshape(x.shape)
        return materialize(x + self.param("gamma", nn.initializers.ones, (width,)) * y)


class ConvNeXt(nn.Module):
    """Images in [0, 1] to their average-pooled and normalised features."""

    depths: Sequence[int]
    widths: Sequence[int]
    layer_norm_eps: float = 1e-6
    final_eps: float = 1e-6
    preprocessing: Preprocessing = IMAGENET
    precision: str = "float32"

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        train: bool = False,
        mask: Bool[Array, " batch"] | None = None,
    ) -> Float[Array, "batch features"]:
        dtype = jnp.dtype(self.precision)
        x = self.preprocessing.standardize(images, mask, dtype)
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            norm, size = (
                nn.LayerNorm(self.layer_norm_eps, name=f"norm_{stage}"),
                2 if stage else STEM,
            )
            grid = len(x), x.shape[1] // size, x.shape[2] // size, width
            patches = transformer.patches((norm(x) if stage else x).astype(dtype), size)
            x = (
                Dense(width, name=f"merge_{stage}")(patches)
                .reshape(grid)
                .astype(accumulator(dtype))
            )
            x = x if stage else norm(x)
            for i in range(depth):
                x = Block(self.layer_norm_eps, dtype, name=f"block_{stage}_{i}")(x)
        return nn.LayerNorm(self.final_eps, name="layernorm")(x.mean((1, 2)))

    @property
    def width(self) -> int:
        return self.widths[-1]

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        yield from layer_tensors("stem.0", "merge.0", self.widths[0], 3, STEM, STEM)
        yield from layer_tensors("stem.1", "norm.0", self.widths[0])
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            if stage:
                key, inputs = f"stages.{stage}.downsample", self.widths[stage - 1]
                yield from layer_tensors(f"{key}.0", f"norm.{stage}", inputs)
                yield from layer_tensors(f"{key}.1", f"merge.{stage}", width, inputs, 2, 2)
            for i in range(depth):
                key, block = f"stages.{stage}.blocks.{i}", f"block.{stage}.{i}"
                yield from layer_tensors(f"{key}.conv_dw", block, width, 1, WINDOW, WINDOW)
                yield from layer_tensors(f"{key}.norm", f"{block}.norm", width)
                yield from layer_tensors(f"{key}.mlp.fc1", f"{block}.fc1", 4 * width, width)
                yield from layer_tensors(f"{key}.mlp.fc2", f"{block}.fc2", width, 4 * width)
                yield Tensor(f"{key}.gamma", (width,), 1, name=f"{block}.gamma")
        yield from layer_tensors("head.norm", "layernorm", self.width)
