"""The target's items sorted by predicted class and by unknown group, with a sample of each."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from unida_jax.data.task import Task
from unida_jax.evaluation.predictions import Predictions

MAX_CLASSES = 400
MAX_GROUPS = 40
CLASS_SAMPLES = 400
GROUP_SAMPLES = 240
ABSENT_SHARE = 0.25


@dataclass(frozen=True)
class ClassGallery:
    """A source class, with samples of the items accepted as it, surest first."""

    name: str
    count: int
    samples: list[int]
    source_count: int
    source_sample: int
    true_count: int | None
    seems_absent: bool


@dataclass(frozen=True)
class UnknownGallery:
    """A group of rejected items, or all of them, with samples from the least like a class down."""

    group: int | None
    count: int
    samples: list[int]
    nearest_class: str


def seem_absent(counts: Int[np.ndarray, " classes"]) -> Bool[np.ndarray, " classes"]:
    """The classes with far fewer accepted items than the mean class that has any."""
    return counts < max(1, ABSENT_SHARE * counts.sum() / max(1, np.count_nonzero(counts)))


def class_galleries(task: Task, predictions: Predictions) -> list[ClassGallery]:
    """Every source class, the most predicted first. Only the first `MAX_CLASSES` have samples."""
    size, labels = len(task.classes), task.target_labels
    order = np.argsort(predictions.unknown_score, kind="stable")
    accepted = order[~predictions.rejected[order]]
    closest = predictions.closest_label[accepted]
    counts = np.bincount(closest, minlength=size)
    absent = seem_absent(counts)
    truth = None if labels is None else np.bincount(labels[labels >= 0], minlength=size)
    _, first_rows, source_counts = np.unique(
        task.source_labels, return_index=True, return_counts=True
    )
    each = int(np.clip(CLASS_SAMPLES // max(1, len(np.flatnonzero(counts))), 1, 9))
    return [
        ClassGallery(
            name=task.classes[label],
            count=int(counts[label]),
            samples=_spread(accepted[closest == label], each) if rank < MAX_CLASSES else [],
            source_count=int(source_counts[label]),
            source_sample=int(first_rows[label]),
            true_count=None if truth is None else int(truth[label]),
            seems_absent=bool(absent[label]),
        )
        for rank, label in enumerate(np.argsort(-counts, kind="stable"))
    ]


def unknown_galleries(predictions: Predictions) -> list[UnknownGallery]:
    """Every group, the largest first. Only the first `MAX_GROUPS` have samples."""
    order = np.argsort(-predictions.unknown_score, kind="stable")
    rejected, group = order[predictions.rejected[order]], predictions.group
    groups = np.zeros(len(rejected), int) if group is None else group[rejected]
    names, counts = np.unique(groups, return_counts=True)
    each = 40 if group is None else int(np.clip(GROUP_SAMPLES // max(1, len(names)), 6, 10))

    galleries = []
    for rank, name in enumerate(names[np.argsort(-counts, kind="stable")]):
        rows = rejected[groups == name]
        galleries.append(
            UnknownGallery(
                group=None if group is None else int(name),
                count=len(rows),
                samples=_spread(rows, each) if rank < MAX_GROUPS else [],
                nearest_class=predictions.classes[
                    int(np.bincount(predictions.closest_label[rows]).argmax())
                ],
            )
        )
    return galleries


def _spread(rows: Int[np.ndarray, " n"], count: int) -> list[int]:
    """An even sample with both ends: the best items alone would flatter the run."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)].tolist()
