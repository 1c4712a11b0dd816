"""One domain's images or embeddings, without their labels."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from jaxtyping import Float32, Int, UInt8

from unida_jax.data.readers.decoding import Content, decode_image
from unida_jax.data.readers.levels import Extent, Levels, window_of
from unida_jax.errors import UserError
from unida_jax.hashing import digest

DIGEST_BYTES = 16


def digest_of(content: Content | np.ndarray) -> str:
    """A hash of a file's bytes, an image's pixels or an embedding."""
    if isinstance(content, np.ndarray):
        content = content.tobytes()
    elif not isinstance(content, bytes):
        pixels = content.tobytes()
        header = content.mode, content.size, content.getpalette(), content.info.get("transparency")
        content = repr(header).encode() + content.info.get("exif", b"") + pixels
    return digest(content)[: 2 * DIGEST_BYTES]


@dataclasses.dataclass(frozen=True, eq=False)
class Domain:
    """Images or embeddings, in input order.

    Attributes:
        paths: What to call each item in the predictions. Row numbers, for arrays.
        digests: A hash of each item's content.
        features: The embeddings, or None for images.
        read: Fetches an image's content by its index, from any thread.
        extents: By digest, for the images that are not plain 8-bit ones.
        levels: How those are brought to 8 bits.
    """

    name: str
    paths: Sequence[str] = dataclasses.field(repr=False)
    digests: Sequence[str] = dataclasses.field(repr=False)
    features: Float32[np.ndarray, "items dim"] | None = dataclasses.field(default=None, repr=False)
    read: Callable[[int], Content] | None = dataclasses.field(default=None, repr=False)
    extents: Mapping[str, Extent] = dataclasses.field(default_factory=dict, repr=False)
    levels: Levels = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.paths)

    @functools.cached_property
    def fingerprint(self) -> str:
        """One hash of all the content, in order. File names play no part."""
        return digest_of("".join(self.digests).encode())

    @functools.cached_property
    def keys(self) -> Sequence[str]:
        """What caches file each image's decoded pixels under, and all that comes of them."""
        windows = {key: window_of(extent, self.levels) for key, extent in self.extents.items()}
        return [f"{key}{windows[key]}" if key in windows else key for key in self.digests]

    @functools.cached_property
    def content_order(self) -> Int[np.ndarray, " items"]:
        """Indices that line the items up the same way however they were named or listed."""
        return np.argsort(np.array(self.digests, "S"), kind="stable")

    def select(self, indices: Iterable[int]) -> "Domain":
        """These items, in this order."""
        rows, read = [int(index) for index in indices], self.read
        return dataclasses.replace(
            self,
            paths=[self.paths[row] for row in rows],
            digests=[self.digests[row] for row in rows],
            features=None if self.features is None else self.features[rows],
            read=read and (lambda position: read(rows[position])),
        )

    def decode(self, index: int, side: int) -> tuple[UInt8[np.ndarray, "side side 3"], float]:
        """The whole upright image squashed to a square, and its width over its height."""
        if self.read is None:
            raise UserError(f"{self.name} holds embeddings, but images are needed here.")
        try:
            content = self.read(int(index))
        except OSError as error:
            raise UserError(f"{self.paths[index]} can no longer be read: {error}.") from error
        # Caches file the result under the digest, so other content would poison them for good.
        if isinstance(content, bytes) and digest_of(content) != self.digests[index]:
            raise UserError(f"{self.paths[index]} changed while it was in use. Start again.")
        return decode_image(content, side, self.levels)
