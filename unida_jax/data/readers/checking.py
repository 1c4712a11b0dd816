"""From an inventory to a domain: hashing every item, and finding the images that do not decode."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.domain import DIGEST_BYTES, Domain, digest_of
from unida_jax.data.names import some
from unida_jax.data.readers.decoding import inspect_image
from unida_jax.data.readers.inventory import Inventory
from unida_jax.data.readers.levels import Extent
from unida_jax.data.threads import map_in_threads
from unida_jax.errors import UserError
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)

_RECORD = np.dtype([("digest", f"S{2 * DIGEST_BYTES}"), ("extent", np.float32, 3)])
"""Of one image. An unreadable one has no digest."""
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

    records, reasons = _inspect_images(inventory, indices, store)
    kept = [index for index in indices if index not in reasons]
    records = records[records["digest"] != b""]
    digests = records["digest"].astype(str).tolist()
    special = np.flatnonzero(records["extent"][:, 0]).tolist()
    read = inventory.read
    assert read is not None
    domain = Domain(
        inventory.name,
        paths=[inventory.paths[index] for index in kept],
        digests=digests,
        read=lambda index: read(kept[index]),
        extents={digests[row]: Extent(*records["extent"][row].tolist()) for row in special},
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


def _inspect_images(
    inventory: Inventory, indices: Sequence[int], store: bool
) -> tuple[np.ndarray, dict[int, str]]:
    """A record for each of `indices`, and the reason for each image that is unreadable."""
    reasons: dict[int, str] = {}

    def inspect(index: int) -> tuple[str, Extent]:
        assert inventory.read is not None
        try:
            content = inventory.read(index)
            extent = inspect_image(content)
            return digest_of(content), extent
        except Exception as error:  # Pillow's decoders raise many types on damaged files.
            reasons[index] = getattr(error, "strerror", None) or str(error) or type(error).__name__
            return "", Extent()

    def inspect_all(rows: np.ndarray) -> np.ndarray:
        return np.array(map_in_threads(inspect, [indices[row] for row in rows]), _RECORD)

    stamps, records = list(map(inventory.stamp, indices)), np.zeros(len(indices), _RECORD)
    stamped = np.flatnonzero([stamp is not None for stamp in stamps])
    records[stamped] = RowCache(cache_dir() / "digests", (), _RECORD).get(
        [stamp for stamp in stamps if stamp is not None],
        lambda positions: inspect_all(stamped[positions]),
        chunk=_CHUNK,
        description=f"Checking {inventory.name}",
        store=store,
    )
    # A remembered failure is tried again: its cause may have been a passing one.
    failed = np.flatnonzero(records["digest"] == b"").tolist()
    rest = [row for row in failed if indices[row] not in reasons]
    for start in range(0, len(rest), _CHUNK):
        rows = np.array(rest[start : start + _CHUNK])
        records[rows] = inspect_all(rows)
    return records, reasons
