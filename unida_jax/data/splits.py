"""Which classes both domains share, and which are private to one of them."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from unida_jax.data.names import sort_names
from unida_jax.errors import UserError


@dataclasses.dataclass(frozen=True)
class ClassSplit:
    """The names of the classes in each role."""

    common: tuple[str, ...]
    source_private: tuple[str, ...]
    target_private: tuple[str, ...]

    @property
    def source_classes(self) -> tuple[str, ...]:
        return (*self.common, *self.source_private)

    @property
    def target_classes(self) -> tuple[str, ...]:
        return (*self.common, *self.target_private)


@dataclasses.dataclass(frozen=True)
class Split:
    """Class counts over an order of classes, which `seed` shuffles.

    With no count, no class is dropped. One count left as None takes all the remaining classes.
    """

    common: int | None = None
    source_private: int | None = None
    target_private: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        for field, value in dataclasses.asdict(self).items():
            if value is not None and not (isinstance(value, int | np.integer) and value >= 0):
                raise UserError(f"split.{field} must be a whole number from 0 up, not {value!r}.")

    def __str__(self) -> str:
        return "/".join("rest" if count is None else str(count) for count in self.counts)

    @property
    def counts(self) -> tuple[int | None, int | None, int | None]:
        return self.common, self.source_private, self.target_private

    @property
    def keeps_everything(self) -> bool:
        return self.counts == (None, None, None)

    def counts_within(self, total: int, choices: str = "") -> tuple[int, int, int]:
        """The three counts for data with `total` classes. `choices` ends any error message."""
        if self.counts.count(None) > 1:
            raise UserError(
                "Set at least two of split.common, split.source_private and split.target_private "
                f"(the third takes the remaining classes), or none of them.{choices}"
            )
        given = sum(count or 0 for count in self.counts)
        if given > total:
            raise UserError(
                f"The split {self} (common/source-private/target-private) needs {given} classes, "
                f"but the data has {total}. Choose counts that add up to at most {total}.{choices}"
            )
        common, source, target = (total - given if n is None else n for n in self.counts)
        if common + source < 2:
            raise UserError(
                f"The split {self} leaves the source fewer than two classes. Raise split.common "
                f"or split.source_private.{choices}"
            )
        return common, source, target

    def ordered(self, classes: Sequence[str]) -> list[str]:
        if self.seed is None:
            return list(classes)
        # NumPy keeps this generator's stream fixed across releases, unlike default_rng's.
        shuffle = np.random.RandomState(self.seed % 2**32).permutation(len(classes))
        return [classes[index] for index in shuffle]


def split_classes(
    split: Split,
    order: Sequence[str],
    source: Collection[str],
    target: Collection[str],
    choices: str = "",
) -> ClassSplit:
    """Deals the classes of `order` to the three roles, given which of them each domain has.

    Where both domains have every class this is the papers' prefix rule. Otherwise a private role
    takes the classes that only its domain has before any that both have.
    """
    counts = split.counts_within(len(order), choices)
    order = split.ordered(order)
    shared = [name for name in order if name in source and name in target]
    pools = (
        shared,
        [name for name in order if name not in target] + shared,
        [name for name in order if name not in source] + shared,
    )
    roles: list[tuple[str, ...]] = []
    for count, pool in zip(counts, pools, strict=True):
        taken = {name for role in roles for name in role}
        roles.append(tuple(name for name in pool if name not in taken)[:count])
    if tuple(map(len, roles)) != counts:
        raise UserError(
            f"The split {split} (common/source-private/target-private) does not fit the data: "
            f"{len(shared)} classes are in both domains, {len(source) - len(shared)} only in the "
            f"source and {len(target) - len(shared)} only in the target. Lower the counts, or "
            "leave them unset to keep every class."
        )
    return ClassSplit(*roles)


def observed_split(source: Sequence[str], target: Collection[str]) -> ClassSplit:
    """The roles that the classes have when none is dropped."""
    return ClassSplit(
        common=tuple(name for name in source if name in target),
        source_private=tuple(name for name in source if name not in target),
        target_private=tuple(sort_names(set(target) - set(source))),
    )
