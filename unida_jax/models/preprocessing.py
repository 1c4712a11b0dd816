"""What a backbone expects of its input."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from unida_jax.models.precision import accumulator


class Preprocessing(NamedTuple):
    """How a backbone's images were prepared when it was trained.

    Attributes:
        mean: Of each colour channel, as is `std`.
        crop: The share of the resized image's side that a test-time view covers.
        keep_aspect: Whether views are cut from the image in its own proportions, not squashed.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    crop: float
    keep_aspect: bool = False

    def standardize(
        self,
        images: Float[Array, "batch height width 3"],
        mask: Bool[Array, " batch"] | None,
        dtype: DTypeLike,
    ) -> Float[Array, "batch height width 3"]:
        """Standardises images in [0, 1], and blanks the padding rows."""
        mean, std = jnp.array([self.mean, self.std], accumulator(dtype))
        images = ((images - mean) / std).astype(dtype)
        return images if mask is None else jnp.where(mask[:, None, None, None], images, 0)

    def decoded_side(self, image_size: int) -> int:
        """The side of the square that views are cut from: 256 for ImageNet's views of 224."""
        return round(image_size / self.crop)


IMAGENET = Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), crop=7 / 8)
