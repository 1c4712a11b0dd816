"""Small copies of images, as addresses that hold the image itself."""

import base64
import io
import logging
from collections.abc import Iterable
from dataclasses import replace

from PIL import Image

from unida_jax.data.cache.image_cache import ImageCache
from unida_jax.data.domain import Domain
from unida_jax.errors import UserError

logger = logging.getLogger(__name__)

SIDE = 96


def thumbnails(domain: Domain, indices: Iterable[int]) -> dict[int, str]:
    """A JPEG `data:` address for each index. Embeddings have none."""
    rows = sorted(set(indices))
    if domain.read is None or not rows:
        return {}
    chosen = replace(domain.select(rows), name="thumbnails")
    try:
        squares, aspects = ImageCache(chosen, SIDE).take(range(len(rows)))
    except UserError as error:  # A file that has gone since training must not cost the run.
        logger.warning("The report has no images of %s: %s", domain.name, error)
        return {}

    found = {}
    for row, square, aspect in zip(rows, squares, aspects, strict=True):
        width, height = (max(1, round(SIDE * min(1, side))) for side in (aspect, 1 / aspect))
        jpeg = io.BytesIO()
        image = Image.fromarray(square).resize((width, height), Image.Resampling.BILINEAR)
        image.save(jpeg, "JPEG", quality=70)
        found[row] = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return found
