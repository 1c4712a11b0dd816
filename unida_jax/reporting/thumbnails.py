"""Small copies of images, as WebP files in base 64. Each is made once, and cached."""

import base64
import io
import logging
from collections.abc import Sequence

import numpy as np
from PIL import Image

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.domain import Domain
from unida_jax.data.threads import map_in_threads
from unida_jax.errors import UserError
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)

SMALL, LARGE = 96, 224
_CHUNK = 512


def thumbnails(domain: Domain, rows: Sequence[int], side: int, budget: int) -> dict[int, str]:
    """The first of `rows` that fit into `budget` characters. Embeddings have none."""
    slot = side * side // 4
    cache = RowCache(cache_dir() / "images" / f"webp-{side}px", (), f"S{slot}")
    found: dict[int, str] = {}
    for start in range(0, len(rows) if domain.read else 0, _CHUNK):
        part = domain.select(rows[start : start + _CHUNK])

        def encode(indices: np.ndarray, part: Domain = part) -> np.ndarray:
            return np.array(
                map_in_threads(lambda n: _encode(part, n, side, slot), indices.tolist())
            )

        try:
            texts = cache.get(part.keys, encode, chunk=_CHUNK, description="Report", store=True)
        except UserError as error:  # A file that has gone since training must not cost the run.
            logger.warning("The report lacks images of %s: %s", domain.name, error)
            break
        for row, text in zip(rows[start:], texts.tolist(), strict=False):
            if (budget := budget - len(text)) < 0:
                return found
            found[row] = text.decode()
    return found


def _encode(domain: Domain, index: int, side: int, limit: int) -> bytes:
    square, aspect = domain.decode(index, side)
    for quality, scale in ((60, 1), (30, 1), (30, 0.7), (20, 0.4)):
        width, height = (max(1, round(scale * side * min(1, x))) for x in (aspect, 1 / aspect))
        file = io.BytesIO()
        Image.fromarray(square).resize((width, height)).save(
            file, "WEBP", quality=quality, method=2
        )
        if len(text := base64.b64encode(file.getvalue())) <= limit:
            break
    return text
