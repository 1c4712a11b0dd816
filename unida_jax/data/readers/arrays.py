"""Images that are already in memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from unida_jax.data.readers.inventory import Inventory, row_numbers
from unida_jax.errors import UserError


def list_images(name: str, images: Sequence[Image.Image], labels: Sequence[str] = ()) -> Inventory:
    """Images that are already in memory."""
    count = len(images)
    return Inventory(name, row_numbers(count), labels or [""] * count, read=images.__getitem__)


def image_from_array(pixels: ArrayLike) -> Image.Image:
    """An image from [height, width, channels] values: integers to 255, or floats to 1."""
    array = np.asarray(pixels)
    if array.ndim != 3 or array.shape[-1] not in (1, 3, 4) or not array.size:
        raise UserError(
            f"An image array must have shape [height, width, 3], not {array.shape}. "
            "If the channels come first, move them last."
        )
    white = 255 if array.dtype.kind in "iu" else 1
    if not (array.min() >= 0 and array.max() <= white):
        raise UserError(
            f"An image array of {array.dtype} must lie between 0 and {white}, but this one runs "
            f"from {array.min()} to {array.max()}. Pass uint8 pixels, without normalisation."
        )
    array = np.rint(array * (255 / white)).astype(np.uint8)
    return Image.fromarray(array[..., 0] if array.shape[-1] == 1 else array)
