"""Which classes and items of two domains take part in a task."""

import dataclasses
from collections.abc import Sequence

from unida_jax.data.benchmarks.catalogue import Benchmark
from unida_jax.data.names import some, sort_names
from unida_jax.data.readers.inventory import Inventory
from unida_jax.data.splits import ClassSplit, Split, observed_split, split_classes
from unida_jax.errors import UserError


@dataclasses.dataclass(frozen=True)
class Side:
    """An inventory, each item's class name ("" for none), and its name in a benchmark."""

    inventory: Inventory
    names: Sequence[str] | None
    domain: str | None = None

    @property
    def classes(self) -> set[str]:
        return set(self.names or ()) - {""}


@dataclasses.dataclass(frozen=True)
class Selection:
    classes: tuple[str, ...]
    split: ClassSplit
    source_indices: Sequence[int]
    target_indices: Sequence[int]


def select(
    source: Side, target: Side, split: Split, benchmark: Benchmark | None, notes: list[str]
) -> Selection:
    """Applies `split` to both domains."""
    present = source.classes
    if not present:
        raise UserError(
            f"There are no class labels in {source.inventory.name}. A source needs a sub-folder "
            "for each class, a label after each path of a list, `labels` in an .npz file, or in "
            "a table a column that is named `label`, or that --config.label_column names."
        )

    if split.keeps_everything:
        if benchmark and source.domain:
            _check_complete(source, benchmark.classes, benchmark)
        # This order must not depend on the target's labels, which training may not see.
        first = [name for name in (benchmark.classes if benchmark else ()) if name in present]
        classes = (*first, *sort_names(present - set(first)))
        roles = observed_split(classes, target.classes or classes)
        wanted = benchmark.class_split(split) if benchmark and target.domain else roles
    else:
        if benchmark:
            wanted = _benchmark_split(source, target, split, benchmark)
        else:
            wanted = _own_split(present, target.classes, split)
        roles = wanted
        classes = roles.source_classes
        if dropped := present - set(classes) - set(benchmark.classes if benchmark else present):
            notes.append(f"The split leaves out the source's {some(sort_names(dropped))}.")

    indices = _source_indices(source, set(classes), notes)
    return Selection(classes, roles, indices, select_target(target, wanted, benchmark, notes))


def select_target(
    target: Side, split: ClassSplit, benchmark: Benchmark | None, notes: list[str]
) -> Sequence[int]:
    """The target's items that are in the split, and in own data those that have no label."""
    if target.names is None:
        if benchmark and target.domain:
            _check_complete(target, split.target_classes, benchmark)
        return range(len(target.inventory.paths))
    kept = set(split.target_classes)
    if benchmark and target.domain:
        _check_complete(target, [name for name in benchmark.classes if name in kept], benchmark)
    else:
        if missing := kept - target.classes:
            notes.append(f"{target.inventory.name} has no {some(sort_names(missing))}.")
        kept.add("")
    indices = [index for index, name in enumerate(target.names) if name in kept]
    if not indices:
        raise UserError(
            f"The split leaves nothing of {target.inventory.name}, whose classes are "
            f"{some(sort_names(target.classes))}. Change the split's counts, or leave them unset."
        )
    return indices


def _benchmark_split(source: Side, target: Side, split: Split, benchmark: Benchmark) -> ClassSplit:
    roles = benchmark.class_split(split)
    _check_complete(source, roles.source_classes, benchmark)
    present = source.classes
    # A class that the source officially lacks cannot be learnt, so in the target it is unknown.
    unlearnt = [name for name in roles.common if name not in present]
    foreign = sort_names(target.classes - set(benchmark.classes))
    return ClassSplit(
        common=tuple(name for name in roles.common if name in present),
        source_private=tuple(name for name in roles.source_private if name in present),
        target_private=(*roles.target_private, *unlearnt, *foreign),
    )


def _own_split(source: set[str], target: set[str], split: Split) -> ClassSplit:
    if target:
        return split_classes(split, sort_names(source | target), source, target)
    # An unlabelled target cannot be filtered, so only the source's counts have an effect.
    if split.target_private is not None:
        split = dataclasses.replace(split, target_private=0)
    roles = split_classes(split, sort_names(source), source, source)
    return dataclasses.replace(roles, target_private=())


def _check_complete(side: Side, needed: Sequence[str], benchmark: Benchmark) -> None:
    # A list or folder of painting lacks the same class as the domain does.
    absent = (
        benchmark.absent.get(side.domain, ()) if side.domain else sum(benchmark.absent.values(), ())
    )
    available = {*side.classes, *absent}
    if missing := [name for name in needed if name not in available]:
        remedy = (
            "Complete the copy, or choose a split without them."
            if side.domain
            else f"Its classes are {some(sort_names(side.classes))}. For data with other classes, "
            "use `unida adapt`, or leave the split's counts unset."
        )
        raise UserError(
            f"{side.inventory.name} has no images of {some(missing)}, which this split of "
            f"{benchmark.title} needs. {remedy}"
        )


def _source_indices(source: Side, classes: set[str], notes: list[str]) -> list[int]:
    inventory, names = source.inventory, source.names or ()
    unlabelled = [path for path, name in zip(inventory.paths, names, strict=True) if not name]
    if unlabelled and not source.domain:
        notes.append(f"Left out of the source for lack of a class: {some(unlabelled, 5)}.")
    indices = [index for index, name in enumerate(names) if name in classes]
    if folders := inventory.folders:
        # A folder's order, so that a list trains exactly as the folder that it describes.
        files = [path.replace("\\", "/").rpartition("/")[2] for path in inventory.paths]
        indices.sort(key=lambda index: (folders[index], files[index]))
    return indices
