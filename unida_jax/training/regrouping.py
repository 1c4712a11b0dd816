"""Keeps a run's unknown groups, with their numbers and names, through answers and new data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from unida_jax.methods.default import wording
from unida_jax.methods.default.shared_space import class_means
from unida_jax.methods.default.target_graph import SAME_GROUP, Rows, directions, group_centres
from unida_jax.training.model import Model

EXAMPLES = 8


class Groups(NamedTuple):
    """A few items of every group that a run has had, by which a later rule recognises it."""

    features: Float[np.ndarray, "n dim"]
    numbers: Int[np.ndarray, " n"]
    names: Mapping[int, str]


def regroup(
    untaught: Model, model: Model, sample: Rows, digests: Sequence[str], earlier: Groups | None
) -> tuple[Model, Groups | None]:
    """Groups what only answers made unknown, and gives each group the number that it had.

    Args:
        untaught: `model` before its answers.
        sample, digests: Of the target's items.
    """
    before = untaught.believe(sample, points=True)
    if before.group is None:
        return model, None
    points, was_unknown = before.point, before.unknown_score > model.rule["threshold"]
    groups = np.where(was_unknown, before.group, -1)
    own, names = int(groups.max()) + 1, dict(model.group_names)
    centres = directions(class_means(points[was_unknown], groups[was_unknown], own))
    turned = np.zeros(len(sample), bool)
    if model.amendments.answers:
        turned = model.predict(digests, sample, digests=digests).rejected & ~was_unknown
    if (apart := turned & ((points @ centres.T).max(axis=1, initial=0) < SAME_GROUP)).any():
        centres = np.concatenate([centres, group_centres(points[apart])])
    if turned.any():
        groups[turned] = (points[turned] @ centres.T).argmax(axis=1)
    if apart.any() and (words := model.words()):
        found = wording.name_groups(words, directions(sample[turned]), groups[turned], len(centres))
        names |= {group: name for group, name in enumerate(found) if group >= own}

    earlier = earlier or Groups(sample[:0], groups[:0], {})
    numbers = _lasting_numbers(untaught, centres, earlier)
    spare = max([*numbers, *earlier.numbers], default=-1) + 1
    names = {int(numbers[n]): name for n, name in names.items() if name and n < len(numbers)}
    names |= earlier.names
    if len(earlier.numbers) or turned.any():
        model = model.amended(numbers=np.append(numbers[:own], spare))
        model = model.amended(centres=centres, centre_numbers=numbers) if turned.any() else model
        amendments = dataclasses.replace(model.amendments, group_names=names)
        model = dataclasses.replace(model, amendments=amendments)

    rows = [row for n in range(len(centres)) for row in np.flatnonzero(groups == n)[:EXAMPLES]]
    retired = ~np.isin(earlier.numbers, numbers[groups[rows]])
    features = np.concatenate([sample[rows], earlier.features[retired]])
    return model, Groups(
        features, np.append(numbers[groups[rows]], earlier.numbers[retired]), names
    )


def _lasting_numbers(model: Model, centres: Rows, earlier: Groups) -> Int[np.ndarray, " groups"]:
    """The likest pairs of a group and an earlier one come first. No number is ever used again."""
    numbers, (known, members) = np.full(len(centres), -1), np.unique(earlier.numbers, False, True)
    if len(known) and len(centres):
        points = model.believe(earlier.features, points=True).point
        cosines = centres @ directions(class_means(points, members, len(known))).T
        while cosines.max() > SAME_GROUP:
            group, match = np.unravel_index(cosines.argmax(), cosines.shape)
            numbers[group], cosines[group], cosines[:, match] = known[match], 0, 0
    numbers[numbers < 0] = known.max(initial=-1) + 1 + np.arange((numbers < 0).sum())
    return numbers
