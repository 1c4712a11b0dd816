"""Decoded images, kept on disk so that each is decoded once."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Int, UInt8

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.domain import Domain
from unida_jax.data.threads import map_in_threads
from unida_jax.platform.folders import cache_dir

Indices = Sequence[int] | Int[np.ndarray, " batch"]
Decoded = tuple[UInt8[np.ndarray, "batch side side 3"], Float32[np.ndarray, " batch"]]

# Raise this when decode_image starts to return other pixels.
_FORMAT = 1


class ImageCache:
    """A domain's images as squares of one size. Creating it decodes those not yet cached."""

    def __init__(self, domain: Domain, side: int) -> None:
        self._keys = domain.keys
        self._rows = RowCache(cache_dir() / "images" / f"v{_FORMAT}-{side}px", (), _record(side))
        self._rows.fill(
            domain.keys,
            lambda indices: _decode_records(domain, indices, side),
            chunk=256,
            description=f"Decoding {domain.name}",
        )

    def take(self, indices: Indices) -> Decoded:
        """The images at `indices`, and each one's original width over height."""
        return _unpack(self._rows.take([self._keys[index] for index in indices]))


def decode_many(domain: Domain, indices: Indices, side: int) -> Decoded:
    """What `ImageCache(domain, side).take(indices)` returns, without the cache."""
    return _unpack(_decode_records(domain, indices, side))


def _record(side: int) -> np.dtype:
    return np.dtype([("pixels", np.uint8, (side, side, 3)), ("aspect", np.float32)])


def _decode_records(domain: Domain, indices: Indices, side: int) -> np.ndarray:
    records = np.empty(len(indices), _record(side))
    pixels, aspects = records["pixels"], records["aspect"]

    def decode(row: int) -> None:
        pixels[row], aspects[row] = domain.decode(indices[row], side)

    map_in_threads(decode, range(len(indices)))
    return records


def _unpack(records: np.ndarray) -> Decoded:
    return records["pixels"].copy(), records["aspect"].copy()
