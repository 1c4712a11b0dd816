"""What a run has come to know beyond its rule: answers, and the numbers of its unknown groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unida_jax.methods.context import Arrays
from unida_jax.methods.default.target_graph import Rows
from unida_jax.methods.review.beliefs import Beliefs
from unida_jax.methods.review.neighbourhood import points
from unida_jax.methods.review.spreading import follow

SURE = 10 / 3
"""How many of a method's `score_width` from the threshold an answered image's score lies."""


@dataclass(frozen=True, eq=False)
class Amendments:
    """All of it is empty for a run that was never answered or updated.

    Attributes:
        answers: By an item's digest, its column of the probabilities. The last one is unknown.
        new_classes: The answers' names that the source lacks.
        arrays: Any of "lessons" for `follow`; a "neighbourhood"; the lasting "numbers" of the
            method's groups, with a spare one last; and "centres" and "centre_numbers", which
            group the items that only answers made unknown.
        group_names: By lasting number. None leaves them to the method.
    """

    answers: Mapping[str, int] = field(default_factory=dict)
    new_classes: tuple[str, ...] = ()
    arrays: Arrays = field(default_factory=dict)
    group_names: Mapping[int, str] | None = None


def score_ends(threshold: float, score_width: float) -> tuple[float, float]:
    """The unknown scores of an image that is surely known, and surely unknown."""
    return threshold - SURE * score_width, threshold + SURE * score_width


def amend(
    beliefs: Beliefs, features: Rows, arrays: Arrays, added: int, ends: tuple[float, float]
) -> Beliefs:
    """Each row by itself, under `Amendments.arrays` and with `added` new classes."""
    xp, threshold = features.__array_namespace__(), sum(ends) / 2
    if "neighbourhood" in arrays:
        beliefs = beliefs._replace(point=points(arrays["neighbourhood"], features))
    was_accepted = beliefs.unknown_score <= threshold
    if "lessons" in arrays:
        count = beliefs.probabilities.shape[1] - 1 + added
        beliefs = follow(beliefs, arrays["lessons"], count, ends)
    if "numbers" in arrays:
        numbers = arrays["numbers"]
        beliefs = beliefs._replace(group=numbers[beliefs.group.clip(0, len(numbers) - 1)])
    if "centres" in arrays:
        joined = arrays["centre_numbers"][(beliefs.point @ arrays["centres"].T).argmax(axis=1)]
        beliefs = beliefs._replace(group=xp.where(was_accepted, joined, beliefs.group))
    return beliefs
