"""What every reader returns: the items of one input, before any image is opened."""

import dataclasses
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from unida_jax.data.names import is_integer
from unida_jax.data.readers.decoding import Content

MAX_FILE_BYTES = 10**9

# File systems round their clocks, to 2 s at worst, so a file this young could change again
# without its times changing.
SETTLE_NS = 2 * 10**9


@dataclasses.dataclass(frozen=True, eq=False)
class Inventory:
    """Items with their labels as written.

    Attributes:
        paths: What to call each item in messages and predictions.
        labels: Each item's label, or "" where it has none.
        numbered: Whether the labels are integers that mean nothing outside this input.
        folders: For a list file, the name of each item's folder, which often is its class.
        features: The embeddings, or None for images.
        read: Fetches an image's content by its index.
        stamp: A text that changes whenever that content does, or None if there is no such text.
        notes: What the user should know about how the input was read.
    """

    name: str
    paths: Sequence[str]
    labels: Sequence[str]
    numbered: bool = False
    folders: Sequence[str] | None = None
    features: Float32[np.ndarray, "items dim"] | None = None
    read: Callable[[int], Content] | None = None
    stamp: Callable[[int], str | None] = lambda index: None
    notes: tuple[str, ...] = ()


def list_files(
    name: str, files: Sequence[str], paths: Sequence[str] | None = None, **fields: Any
) -> Inventory:
    """An inventory of image files, shown as `paths` if those are given."""
    here = str(Path.cwd())

    def locate(index: int) -> str:
        return os.path.join(here, files[index])  # noqa: PTH118 (pathlib is ten times slower)

    return Inventory(
        name,
        # A name that is not valid Unicode could not be written to the predictions.
        [path.encode(errors="backslashreplace").decode() for path in paths or files],
        read=lambda index: _read_file(Path(locate(index))),
        stamp=lambda index: file_stamp(locate(index)),
        **fields,
    )


def are_numbers(labels: Sequence[str]) -> bool:
    """`Inventory.numbered`."""
    return any(labels) and all(map(is_integer, set(labels) - {""}))


def row_numbers(count: int) -> list[str]:
    return [str(row) for row in range(count)]


def file_stamp(path: str) -> str | None:
    """A text that changes whenever the file does, or None if that cannot be promised."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    now = time.time_ns()
    if min(abs(now - status.st_mtime_ns), abs(now - status.st_ctime_ns)) < SETTLE_NS:
        return None
    return f"{path}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}|{status.st_ino}"


def _read_file(path: Path) -> bytes:
    if not path.is_file():
        raise OSError("no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise OSError(f"over the limit of {MAX_FILE_BYTES // 10**9} GB")
    return path.read_bytes()
