"""A small convolutional network for images of 16 to 32 pixels, such as digits."""

from collections.abc import Iterator, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.models.layers.normalization import BatchNorm
from unida_jax.models.precision import accumulator
from unida_jax.models.preprocessing import IMAGENET
from unida_jax.models.resnet import Conv, Layer, Mask
from unida_jax.models.weights import Tensor, conv_norm_tensors


class TinyNet(nn.Module):
    """Images in [0, 1] to their average-pooled features. Layers after the first halve the size."""

    channels: Sequence[int]
    precision: str = "float32"

    preprocessing = IMAGENET

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch height width 3"], train: bool = False, mask: Mask = None
    ) -> Float[Array, "batch features"]:
        x = self.preprocessing.standardize(images, mask, jnp.dtype(self.precision))
        for i, layer in enumerate(self.layers(), 1):
            x = nn.relu(BatchNorm(name=f"bn{i}")(Conv(layer, name=f"conv{i}")(x), train, mask))
        return x.mean((1, 2), accumulator(x.dtype))

    @property
    def width(self) -> int:
        return self.channels[-1]

    @nn.nowrap
    def layers(self) -> Iterator[Layer]:
        for i, outputs in enumerate(self.channels):
            yield Layer(self.channels[i - 1], outputs, 3, 2) if i else Layer(3, outputs, 3)

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        for i, layer in enumerate(self.layers(), 1):
            yield from conv_norm_tensors(f"conv{i}", f"bn{i}", *layer[:3])
