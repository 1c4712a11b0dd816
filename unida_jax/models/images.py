"""What every backbone does to its input."""

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from unida_jax.models.precision import accumulator

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def standardize(
    images: Float[Array, "batch height width 3"],
    mask: Bool[Array, " batch"] | None,
    dtype: DTypeLike,
) -> Float[Array, "batch height width 3"]:
    """Standardises images in [0, 1] with ImageNet's statistics, and blanks the padding rows."""
    mean, std = jnp.array([IMAGENET_MEAN, IMAGENET_STD], accumulator(dtype))
    images = ((images - mean) / std).astype(dtype)
    return images if mask is None else jnp.where(mask[:, None, None, None], images, 0)
