"""Labels that cannot be meant as they stand."""

import collections
from collections.abc import Collection, Sequence

from unida_jax.data.names import UNKNOWN, name_key, some
from unida_jax.data.readers.checking import Checked
from unida_jax.data.readers.inventory import Inventory
from unida_jax.errors import UserError


def check_one_label(inventory: Inventory) -> None:
    """Refuses a list that has an item twice, with different labels."""
    first: dict[str, str] = {}
    for path, label in zip(inventory.paths, inventory.labels, strict=True):
        if label and first.setdefault(path, label) != label:
            raise UserError(
                f"{inventory.name} gives {path} two labels, {first[path]!r} and {label!r}. Each "
                "item can have only one."
            )


def without_disputed(part: Checked, names: Sequence[str], notes: list[str]) -> Checked:
    """Leaves out each image of which there are copies in different classes."""
    labels = collections.defaultdict(set)
    for key, index in zip(part.domain.digests, part.indices, strict=True):
        labels[key].add(names[index])
    kept = [row for row, key in enumerate(part.domain.digests) if len(labels[key]) == 1]
    if len(kept) == len(part.indices):
        return part
    paths = sorted(set(part.domain.paths) - {part.domain.paths[row] for row in kept})
    notes.append(
        f"Left out of the source, since one image is in several classes: {some(paths, 6)}."
    )
    return Checked(part.domain.select(kept), [part.indices[row] for row in kept], part.unreadable)


def check_classes(classes: Collection[str], source: str, size: int, notes: list[str]) -> None:
    """Refuses classes that cannot work, for a source of `size` items."""
    if len(classes) < 2:
        raise UserError(
            f"There is only one class, {some(classes)}, in {source}. The source needs at least "
            "two: a sub-folder or a label for each."
        )
    for name in classes:
        if name_key(name) in (UNKNOWN, "-1"):
            raise UserError(
                f"There is a class named {name!r} in {source}, but that is the prediction for "
                "items of no source class. Rename the class, or remove its items from the source."
            )
    if len(classes) > max(10, 0.9 * size):
        notes.append(
            f"Nearly every item of {source} has a class of its own: {some(classes, 3)}. If that is "
            "not meant, check what is read as the label."
        )
