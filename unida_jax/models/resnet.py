"""Residual networks (He et al., 2016), with torchvision's structure and layer names."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.models.layers.activations import max_pool, relu
from unida_jax.models.layers.convolution import FeatureMap, convolve
from unida_jax.models.layers.normalization import BatchNorm, Mask
from unida_jax.models.precision import accumulator
from unida_jax.models.preprocessing import IMAGENET, Preprocessing
from unida_jax.models.weights import Tensor, conv_norm_tensors


class Layer(NamedTuple):
    """The sizes of a convolution."""

    inputs: int
    outputs: int
    size: int
    stride: int = 1


class Conv(nn.Module):
    layer: Layer

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        inputs, outputs, size, stride = self.layer
        init = nn.initializers.variance_scaling(2, "fan_out", "normal")
        return convolve(x, self.param("kernel", init, (size, size, inputs, outputs)), stride)


class Block(nn.Module):
    layers: tuple[Layer, ...]
    shortcut: Layer | None

    @nn.compact
    def __call__(self, x: FeatureMap, train: bool, mask: Mask) -> FeatureMap:
        y = x
        for i, layer in enumerate(self.layers, 1):
            y = Conv(layer, name=f"conv{i}")(relu(y) if i > 1 else y)
            y = BatchNorm(name=f"bn{i}")(y, train, mask)
        if self.shortcut:
            x = Conv(self.shortcut, name="downsample_0")(x)
            x = BatchNorm(name="downsample_1")(x, train, mask)
        return relu(x + y)


class ResNet(nn.Module):
    """Images in [0, 1] to their average-pooled features."""

    depths: Sequence[int]
    bottleneck: bool
    stem_width: int = 64
    widths: Sequence[int] = ()
    """Of each stage's output, if they are not the usual ones."""
    preprocessing: Preprocessing = IMAGENET
    precision: str = "float32"

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch height width 3"], train: bool = False, mask: Mask = None
    ) -> Float[Array, "batch features"]:
        x = self.preprocessing.standardize(images, mask, jnp.dtype(self.precision))
        x = Conv(self.stem, name="conv1")(x)
        # The two commute, and this order leaves ReLU a quarter of the pixels.
        x = relu(max_pool(BatchNorm(name="bn1")(x, train, mask)))
        for name, layers, shortcut in self.blocks():
            x = Block(layers, shortcut, name=name.replace(".", "_"))(x, train, mask)
        return x.mean((1, 2), accumulator(x.dtype))

    @property
    def stem(self) -> Layer:
        return Layer(3, self.stem_width, 7, 2)

    @property
    def width(self) -> int:
        return list(self.blocks())[-1][1][-1].outputs

    @nn.nowrap
    def blocks(self) -> Iterator[tuple[str, tuple[Layer, ...], Layer | None]]:
        inputs = self.stem.outputs
        for stage, depth in enumerate(self.depths):
            growth = 4 if self.bottleneck else 1
            outputs = self.widths[stage] if self.widths else growth * self.stem_width * 2**stage
            inner = outputs // growth
            for i in range(depth):
                stride = 2 if stage > 0 and i == 0 else 1
                layers = (
                    (
                        Layer(inputs, inner, 1),
                        Layer(inner, inner, 3, stride),
                        Layer(inner, outputs, 1),
                    )
                    if self.bottleneck
                    else (Layer(inputs, inner, 3, stride), Layer(inner, inner, 3))
                )
                is_same = inputs == outputs and stride == 1
                shortcut = None if is_same else Layer(inputs, outputs, 1, stride)
                yield f"layer{stage + 1}.{i}", layers, shortcut
                inputs = outputs

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        yield from conv_norm_tensors("conv1", "bn1", *self.stem[:3])
        for name, layers, shortcut in self.blocks():
            for i, layer in enumerate(layers, 1):
                yield from conv_norm_tensors(f"{name}.conv{i}", f"{name}.bn{i}", *layer[:3])
            if shortcut:
                yield from conv_norm_tensors(
                    f"{name}.downsample.0", f"{name}.downsample.1", *shortcut[:3]
                )
