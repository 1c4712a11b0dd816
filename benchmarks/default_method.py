"""The figures of docs/default-method.md.

python -m benchmarks.default_method table DATA_DIR       # Office-31, the papers' class order
python -m benchmarks.default_method shuffles DATA_DIR    # the mean over ten shuffled orders
python -m benchmarks.default_method halves DATA_DIR      # seen images against new ones
python -m benchmarks.default_method embeddings FOLDER    # writes inputs for timing `unida adapt`
"""

import argparse
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import unida_jax
from unida_jax.data.benchmarks.catalogue import get_benchmark
from unida_jax.data.splits import Split
from unida_jax.evaluation import scores
from unida_jax.runs.request import Request

OFFICE31 = get_benchmark("office31")
SPLITS = {
    "general": (10, 10, 11),
    "extreme": (5, 24, 2),
    "open": (10, 0, 11),
    "partial": (10, 21, 0),
    "closed": (31, 0, 0),
}
SHUFFLES = range(101, 111)
Labelled = tuple[np.ndarray, np.ndarray]
"""Features, and their class names."""


@dataclass(frozen=True)
class Case:
    """One Office-31 task under one split."""

    data_dir: Path
    backbone: str
    source: str
    target: str
    split: Split

    def config(self) -> ConfigDict:
        """`unida adapt`'s config for it."""
        fields = asdict(self) | {"benchmark": "office31", "progress": False}
        return unida_jax.get_config("adapt", **fields)

    def domains(self) -> tuple[Labelled, Labelled]:
        """The source and the target, cut from features that all splits share."""
        source, target = _whole_domains(replace(self, split=Split()))
        classes = OFFICE31.class_split(self.split)
        return _only(source, classes.source_classes), _only(target, classes.target_classes)


@functools.cache
def _whole_domains(case: Case) -> tuple[Labelled, Labelled]:
    task = Request.of(case.config()).task_spec.load()
    backbone, names = unida_jax.train(case.config()).model.frozen_backbone, np.array(task.classes)
    assert backbone
    source, target = backbone.features(task.source), backbone.features(task.target)
    return (source, names[task.source_labels]), (target, names[task.target_labels])


def _only(domain: Labelled, classes: Sequence[str]) -> Labelled:
    kept = np.isin(domain[1], classes)
    return domain[0][kept], domain[1][kept]


def headline(result: Any) -> float:
    """The H-score, or the known accuracy where no image is unknown."""
    return result["known_accuracy"] if result["h_score"] is None else result["h_score"]


def score(source: Labelled, seen: np.ndarray, scored: Labelled) -> float:
    """The headline score on `scored` after adapting to the rows `seen`."""
    model = unida_jax.UniDAClassifier().fit(*source, seen)
    classes, predicted = list(model.classes_), model.predict(scored[0])
    labels, closest = (
        np.array([classes.index(name) if name in classes else len(classes) for name in names])
        for names in (scored[1], predicted)
    )
    rejected = closest == len(classes)
    return headline(scores.score(labels, closest, rejected, rejected.astype(float), classes))


def from_images(case: Case) -> list[float]:
    """The score of an ordinary run."""
    return [headline(unida_jax.train(case.config()).result or {})]


def from_features(case: Case) -> list[float]:
    """The same without reading every image again, for many splits."""
    source, target = case.domains()
    return [score(source, target[0], target)]


def on_half(case: Case) -> list[float]:
    """Scores on a random half of the target, after adapting to: all, that half, the other half."""
    source, (rows, names) = case.domains()
    half, others = np.array_split(np.random.default_rng(0).permutation(len(rows)), 2)
    scored = rows[half], names[half]
    return [score(source, seen, scored) for seen in (rows, rows[half], rows[others])]


def print_table(
    measure: Callable[[Case], list[float]],
    seeds: Sequence[int | None],
    options: argparse.Namespace,
) -> None:
    """A row per backbone, and in each cell the mean over the six tasks and the seeds."""
    print("| Backbone |", *(f"{name} |" for name in SPLITS))
    for backbone in options.backbones:
        cells = []
        for counts in SPLITS.values():
            values = [
                measure(Case(options.folder, backbone, *domains, Split(*counts, seed)))
                for domains, seed in itertools.product(OFFICE31.tasks, seeds)
            ]
            cells.append(" / ".join(f"{mean:.1f}" for mean in np.mean(values, axis=0)))
        print(f"| `{backbone}` |", *(f"{cell} |" for cell in cells), flush=True)


def write_embeddings(options: argparse.Namespace) -> None:
    """Gaussian clusters of width 384 in 345 classes, of which the target swaps 45 for others."""
    random = np.random.default_rng(0)
    centres, moves = random.standard_normal((2, 390, 384), np.float32)
    shifted = centres + 0.5 * moves + random.standard_normal(384, np.float32)
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, first, means in (("source", 0, centres), ("target", 45, shifted)):
        labels = first + np.arange(options.rows) % 345
        features = means[labels] + 1.5 * random.standard_normal((options.rows, 384), np.float32)
        np.savez(options.folder / f"{name}.npz", features=features, labels=labels)


WORK: dict[str, Callable[[argparse.Namespace], None]] = {
    "table": functools.partial(print_table, from_images, [None]),
    "shuffles": functools.partial(print_table, from_features, SHUFFLES),
    "halves": functools.partial(print_table, on_half, SHUFFLES[:1]),
    "embeddings": write_embeddings,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", choices=WORK)
    parser.add_argument("folder", type=Path, help="holds office31/, or receives the embeddings")
    parser.add_argument("--backbones", nargs="+", default=["resnet50", "dinov2_small"])
    parser.add_argument("--rows", type=int, default=100_000, help="embeddings in each domain")
    arguments = parser.parse_args()
    WORK[arguments.work](arguments)
