"""One source, from one input or several."""

import bisect
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unida_jax.data.names import match_names
from unida_jax.data.readers.inventory import Inventory
from unida_jax.data.selection import Side
from unida_jax.errors import UserError

JOINER = " + "


def split_sources(source: str, data_dir: Path) -> list[str]:
    """`a + b`, or `a+b`, names two inputs unless there is a file or folder of that name."""
    if any(os.path.exists(path) for path in (Path(source).expanduser(), data_dir / source)):  # noqa: PTH110
        return [source]
    return source.split(JOINER if JOINER in source else "+")


def check_comparable(first: Inventory, second: Inventory) -> None:
    """Refuses images beside embeddings, and embeddings of two widths."""

    def describe(inventory: Inventory) -> str:
        features = inventory.features
        return "images" if features is None else f"embeddings of width {features.shape[1]}"

    if describe(first) != describe(second):
        raise UserError(
            f"The domains do not match: {describe(first)} in {first.name}, but "
            f"{describe(second)} in {second.name}. Give images for both, or embeddings of equal "
            "width from one model."
        )


def join_sources(sides: Sequence[Side]) -> Side:
    """Their items end to end. A class keeps the spelling of the first source that has it."""
    if len(sides) == 1:
        return sides[0]
    parts, names = [side.inventory for side in sides], list[str]()
    for side in sides:
        check_comparable(parts[0], side.inventory)
        spelled = match_names(side.classes, set(names))
        names += [spelled.get(name, name) for name in side.names or ()]
    starts = [0, *itertools.accumulate(len(part.paths) for part in parts)]

    def by_part(action: str) -> Callable[[int], Any]:
        def act(index: int) -> Any:
            number = bisect.bisect_right(starts, index) - 1
            return getattr(parts[number], action)(index - starts[number])

        return act

    arrays = [part.features for part in parts if part.features is not None]
    joined = Inventory(
        JOINER.join(part.name for part in parts),
        [path for part in parts for path in part.paths],
        names,
        features=np.concatenate(arrays) if arrays else None,
        read=None if arrays else by_part("read"),
        stamp=by_part("stamp"),
    )
    return Side(joined, names)
