"""A cache on disk of fixed-shape rows, addressed by content.

Two files only ever grow: the rows, and the hashes of their keys in the same order. A row counts
once its hash is written, which happens after the row is safely on disk. A process killed at any
moment therefore leaves at worst a tail that the next writer overwrites, and readers need no lock.
"""

import contextlib
import logging
import math
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
from jaxtyping import Int, Shaped
from numpy.typing import DTypeLike
from tqdm import tqdm

from unida_jax.errors import UserError
from unida_jax.hashing import digest
from unida_jax.platform import cache_limit

logger = logging.getLogger(__name__)

Compute = Callable[[Int[np.ndarray, " chunk"]], Shaped[np.ndarray, "chunk ..."]]

_HASH = np.dtype("S16")
_REMEDY = "Free some space, or set UNIDA_CACHE_DIR to a writable folder on a larger disk."


class RowCache:
    """Rows of one shape and dtype under `folder`, shared safely by threads and processes."""

    def __init__(self, folder: Path, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.row_bytes = math.prod(self.shape) * self.dtype.itemsize
        self.folder = Path(folder) / "x".join([self.dtype.name, *map(str, self.shape)])
        self._rows_file, self._keys_file = self.folder / "rows.bin", self.folder / "keys.bin"
        self._hold: cache_limit.Hold | None = None
        self._index_lock = threading.Lock()
        self._sorted_hashes = np.empty(0, _HASH)
        self._sorted_rows = np.empty(0, np.int64)

    def fill(self, keys: Sequence[str], compute: Compute, *, chunk: int, description: str) -> None:
        """Stores the rows that are missing. `compute` gets up to `chunk` positions in `keys`."""
        hashes = _hash_keys(keys)
        if len(missing := self._missing(hashes)):
            self._check_space(len(missing), description)
        with contextlib.suppress(OSError):  # A full cache that cannot be written still serves.
            self._hold = self._hold or cache_limit.Hold(self.folder)
        for planned in _chunks(self._missing(hashes), chunk, description):
            # Another process may have stored some of them since.
            positions = planned[self._find(hashes[planned]) < 0]
            if len(positions):
                self._append(hashes[positions], np.asarray(compute(positions), self.dtype))

    def get(
        self, keys: Sequence[str], compute: Compute, *, chunk: int, description: str, store: bool
    ) -> Shaped[np.ndarray, "keys ..."]:
        """The rows of `keys`, computed where they are missing. Only `store` writes anything."""
        if store:
            self.fill(keys, compute, chunk=chunk, description=description)
            return self.take(keys)
        hashes = _hash_keys(keys)
        rows, cached = np.empty((len(keys), *self.shape), self.dtype), self._find(hashes) >= 0
        rows[cached] = self.take([keys[position] for position in np.flatnonzero(cached).tolist()])
        _, first, twins = np.unique(hashes, return_index=True, return_inverse=True)
        for positions in _chunks(np.sort(first[~cached[first]]), chunk, description):
            rows[positions] = compute(positions)
        return rows[first[twins]]

    def take(self, keys: Sequence[str]) -> Shaped[np.ndarray, "keys ..."]:
        """The rows of `keys`, all of which must have been filled."""
        rows = self._find(_hash_keys(keys))
        if (rows < 0).any():
            raise KeyError(f"{keys[int(rows.argmin())]} is not in the cache {self.folder}.")
        buffer = np.empty((len(rows), self.row_bytes), np.uint8)
        if len(rows):
            # Plain reads: pages of a memory map would count as this process's memory.
            starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
            with self._rows_file.open("rb") as file:
                for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
                    file.seek(int(rows[start]) * self.row_bytes)
                    if file.readinto(buffer[start:stop].data) != (stop - start) * self.row_bytes:
                        raise UserError(
                            f"The cache {self.folder} shrank while in use. Start again."
                        )
        return buffer.view(self.dtype).reshape(len(rows), *self.shape)

    def _missing(self, hashes: np.ndarray) -> Int[np.ndarray, " missing"]:
        """The first position of each hash that has no row."""
        missing = np.flatnonzero(self._find(hashes) < 0)
        return np.sort(missing[np.unique(hashes[missing], return_index=True)[1]])

    def _find(self, hashes: np.ndarray) -> Int[np.ndarray, " keys"]:
        """The row of each hash, or -1."""
        with self._index_lock:
            self._read_new_keys()
            if not len(self._sorted_rows):
                return np.full(len(hashes), -1)
            slots = np.searchsorted(self._sorted_hashes, hashes) % len(self._sorted_rows)
            return np.where(self._sorted_hashes[slots] == hashes, self._sorted_rows[slots], -1)

    def _stored(self) -> int:
        try:
            keys = self._keys_file.stat().st_size // _HASH.itemsize
            if not os.access(self._rows_file, os.R_OK):
                return 0
            return min(keys, self._rows_file.stat().st_size // self.row_bytes)
        except OSError:
            return 0

    def _read_new_keys(self) -> None:
        stored = self._stored()
        if stored < len(self._sorted_rows):
            self._sorted_hashes, self._sorted_rows = self._sorted_hashes[:0], self._sorted_rows[:0]
        seen = len(self._sorted_rows)
        if stored > seen:
            new = np.fromfile(self._keys_file, _HASH, stored - seen, offset=seen * _HASH.itemsize)
            order = np.argsort(new)
            slots = np.searchsorted(self._sorted_hashes, new[order])
            self._sorted_hashes = np.insert(self._sorted_hashes, slots, new[order])
            self._sorted_rows = np.insert(self._sorted_rows, slots, seen + order)

    def _check_space(self, rows: int, description: str) -> None:
        needed = rows * (self.row_bytes + _HASH.itemsize)
        try:
            cache_limit.make_space(needed)
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._write_error(error) from error
        free = shutil.disk_usage(self.folder).free
        size, left = (tqdm.format_sizeof(count, "B") for count in (needed, free))
        if needed > free:
            raise UserError(
                f"{description} needs {size} in {self.folder}, where {left} is free. {_REMEDY}"
            )
        level = logging.INFO if needed > 10**8 else logging.DEBUG
        logger.log(level, "%s: caching %s in %s (%s free).", description, size, self.folder, left)

    def _append(self, hashes: np.ndarray, rows: np.ndarray) -> None:
        if rows.shape != (len(hashes), *self.shape):
            raise ValueError(f"Expected rows of shape {(len(hashes), *self.shape)}: {rows.shape}.")
        try:
            with (
                filelock.FileLock(self.folder / "lock"),
                self._keys_file.open("ab") as keys_file,
                self._rows_file.open("ab") as rows_file,
            ):
                new = self._find(hashes) < 0
                stored = self._stored()
                keys_file.truncate(stored * _HASH.itemsize)
                rows_file.truncate(stored * self.row_bytes)
                rows_file.write(rows[new].tobytes())
                rows_file.flush()
                os.fsync(rows_file.fileno())
                keys_file.write(hashes[new].tobytes())
        except OSError as error:
            raise self._write_error(error) from error

    def _write_error(self, error: OSError) -> UserError:
        return UserError(f"Cannot write the cache {self.folder}: {error.strerror}. {_REMEDY}")


def _chunks(positions: np.ndarray, size: int, description: str) -> Iterator[np.ndarray]:
    hidden = None if len(positions) > size else True
    with tqdm(total=len(positions), desc=description, disable=hidden, leave=False) as progress:
        for start in range(0, len(positions), size):
            yield positions[start : start + size]
            progress.update(min(size, len(positions) - start))


def _hash_keys(keys: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(digest(key)[:32] for key in keys)), _HASH)
