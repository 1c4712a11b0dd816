"""From an inventory to a domain: hashing every item, and finding the images that do not decode."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.domain import DIGEST_BYTES, Domain, digest_of
from unida_jax.data.names import some
from unida_jax.data.readers.decoding import decode_image
from unida_jax.data.readers.inventory import Inventory
from unida_jax.data.threads import map_in_threads
from unida_jax.errors import UserError
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)

_UNREADABLE = "00" * DIGEST_BYTES
_CHUNK = 1024


@dataclasses.dataclass(frozen=True)
class Checked:
    """The readable items, their indices in the inventory, and the others as (path, reason)."""

    domain: Domain
    indices: Sequence[int]
    unreadable: Sequence[tuple[str, str]] = ()


def check_items(inventory: Inventory, indices: Sequence[int], store: bool = True) -> Checked:
    """Makes a domain of the readable items among `indices`. `store` caches their digests."""
    if inventory.features is not None:
        whole = list(indices) == list(range(len(inventory.paths)))
        features = inventory.features if whole else inventory.features[np.asarray(indices, int)]
        paths = [inventory.paths[index] for index in indices]
        return Checked(
            Domain(inventory.name, paths, list(map(digest_of, features)), features), indices
        )

    digests, reasons = _digest_images(inventory, indices, store)
    kept = [index for index in indices if index not in reasons]
    read = inventory.read
    assert read is not None
    domain = Domain(
        inventory.name,
        paths=[inventory.paths[index] for index in kept],
        digests=[digests[index] for index in kept],
        read=lambda index: read(kept[index]),
    )
    return Checked(domain, kept, [(inventory.paths[i], reasons[i]) for i in sorted(reasons)])


def settle_unreadable(checked: Sequence[Checked], skip: bool) -> tuple[str, ...]:
    """The paths that are skipped. Unless `skip` is set, any such path is an error."""
    unreadable = dict(problem for part in checked for problem in part.unreadable)
    emptied = [part.domain.name for part in checked if not len(part.domain)]
    if unreadable and (emptied or not skip):
        lines = "".join(f"\n  {path}: {reason}" for path, reason in unreadable.items())
        remedy = (
            f"That leaves nothing of {some(emptied)}. Mend or replace them."
            if emptied
            else "Mend or remove them, or go on without them: add --skip-unreadable, or in Python "
            "skip_unreadable=True."
        )
        raise UserError(f"{len(unreadable):,} of the images cannot be read:{lines}\n{remedy}")
    if unreadable:
        logger.warning("Skipping as unreadable: %s.", some(unreadable))
    return tuple(unreadable)


def _digest_images(
    inventory: Inventory, indices: Sequence[int], store: bool
) -> tuple[dict[int, str], dict[int, str]]:
    """Each image's digest, and the reason for each that is unreadable."""
    reasons: dict[int, str] = {}

    def inspect(index: int) -> str:
        assert inventory.read is not None
        try:
            content = inventory.read(index)
            decode_image(content, side=8)
            return digest_of(content)
        except Exception as error:  # Pillow's decoders raise many types on damaged files.
            reasons[index] = getattr(error, "strerror", None) or str(error) or type(error).__name__
            return _UNREADABLE

    stamped, stamps = [], []
    for index in indices:
        if stamp := inventory.stamp(index):
            stamped.append(index)
            stamps.append(stamp)

    def inspect_chunk(positions: np.ndarray) -> np.ndarray:
        found = map_in_threads(inspect, [stamped[position] for position in positions])
        return np.frombuffer(bytes.fromhex("".join(found)), np.uint8).reshape(len(found), -1)

    memo = RowCache(cache_dir() / "digests", (DIGEST_BYTES,), np.uint8)
    description = f"Checking {inventory.name}"
    rows = memo.get(stamps, inspect_chunk, chunk=_CHUNK, description=description, store=store)
    digests = {i: row.tobytes().hex() for i, row in zip(stamped, rows, strict=True)}

    # A remembered failure is tried again: its cause may have been a passing one.
    rest = [i for i in indices if digests.get(i, _UNREADABLE) == _UNREADABLE and i not in reasons]
    for start in range(0, len(rest), _CHUNK):
        chunk = rest[start : start + _CHUNK]
        digests.update(zip(chunk, map_in_threads(inspect, chunk), strict=True))
    return digests, reasons
