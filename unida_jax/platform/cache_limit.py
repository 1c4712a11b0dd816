"""Keeps the caches within their limit, by deleting the parts that were used longest ago."""

import contextlib
import logging
import math
import os
import shutil
import uuid
import weakref
from pathlib import Path

import filelock

from unida_jax.errors import UserError
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)

DEFAULT_GIGABYTES = 20
# Only these are ever deleted: UNIDA_CACHE_DIR may name a folder that holds the user's files too.
_PARTS = (
    "features/*/*/keys.bin",
    "images/*/*/keys.bin",
    "digests/*/keys.bin",
    "compiled/*/*-cache",
)
_USERS = "users"


class Hold:
    """Keeps one part of the cache from being deleted for as long as this object lives."""

    def __init__(self, part: Path) -> None:
        self._lock = filelock.FileLock(part / _USERS / uuid.uuid4().hex, thread_local=False)
        with _tidying():
            (part / _USERS).mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            os.utime(part)
        weakref.finalize(self, _release, self._lock)


def make_space(needed: int) -> None:
    """Deletes parts that nothing holds, until `needed` more bytes fit within the limit."""
    limit, root = _limit(), cache_dir()
    with _tidying():
        parts = {file.parent for pattern in _PARTS for file in root.glob(pattern)}
        sizes = {part: _size(part) for part in parts}
        excess = sum(sizes.values()) + needed - limit
        for part in sorted(parts, key=os.path.getmtime):
            if excess > 0 and not _is_held(part):
                logger.info("Deleting %s, to keep the caches within UNIDA_CACHE_GB.", part)
                shutil.rmtree(part, ignore_errors=True)
                excess -= sizes[part]


def _limit() -> float:
    text = os.environ.get("UNIDA_CACHE_GB") or DEFAULT_GIGABYTES
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= math.inf:
            return float(text) * 10**9
    raise UserError(f"UNIDA_CACHE_GB must be a number of gigabytes, not {text!r}.")


def _tidying() -> filelock.BaseFileLock:
    cache_dir().mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(cache_dir() / "tidying.lock")


def _size(part: Path) -> int:
    total = 0
    for entry in os.scandir(part):
        with contextlib.suppress(FileNotFoundError):  # JAX deletes programs too.
            total += entry.stat().st_size if entry.is_file() else 0
    return total


def _is_held(part: Path) -> bool:
    for user in part.glob(f"{_USERS}/*"):
        try:
            filelock.FileLock(user).acquire(timeout=0).lock.release()
        except filelock.Timeout:
            return True
    return False


def _release(lock: filelock.BaseFileLock) -> None:
    lock.release()
    with contextlib.suppress(OSError):
        Path(lock.lock_file).unlink()
