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
from pathlib import Path

import numpy as np

import unida_jax
from unida_jax.data.benchmarks import get_benchmark
from unida_jax.data.task import Task
from unida_jax.evaluation import scores
from unida_jax.training import resolution

SPLITS = {
    "general": (10, 10, 11),
    "extreme": (5, 24, 2),
    "open": (10, 0, 11),
    "partial": (10, 21, 0),
    "closed": (31, 0, 0),
}
SHUFFLES = range(101, 111)
Measure = Callable[[dict], Sequence[float]]


def headline(result: dict) -> float:
    """The H-score, or the known accuracy where no image is unknown."""
    return result["known_accuracy"] if result["h_score"] is None else result["h_score"]


def whole_target(fields: dict) -> list[float]:
    """The score of an ordinary run."""
    return [headline(unida_jax.train(unida_jax.get_config("adapt", **fields)).result or {})]


def half_target(fields: dict) -> list[float]:
    """Scores on every other target image, when adapted on: all, those images, and the others."""
    config = unida_jax.get_config("adapt", **fields)
    task, run = resolution.read_task(config), unida_jax.train(config)
    source, target = run.model.embed(task.source), run.model.embed(task.target)
    order = task.target.content_order
    half, others = order[::2], order[1::2]
    return [_score(task, source, target, seen, half) for seen in (order, half, others)]


def _score(
    task: Task, source: np.ndarray, target: np.ndarray, seen: np.ndarray, scored: np.ndarray
) -> float:
    assert task.target_labels is not None
    model = unida_jax.UniDAClassifier().fit(source, task.source_labels, target[seen])
    closest, unknown = model.closest_class(target[scored]), model.unknown_score(target[scored])
    labels, rejected = task.target_labels[scored], unknown > model.threshold_
    return headline(scores.score(labels, closest, rejected, unknown, task.classes))


def print_table(measure: Measure, seeds: Sequence[int | None], options: argparse.Namespace) -> None:
    """A row per backbone, and in each cell the mean over the six tasks and the seeds."""
    print("| Backbone |", *(f"{name} |" for name in SPLITS))
    for backbone in options.backbones:
        cells = []
        for counts in SPLITS.values():
            split = dict(zip(("common", "source_private", "target_private"), counts, strict=True))
            fields = {"benchmark": "office31", "data_dir": options.folder, "backbone": backbone}
            runs = itertools.product(get_benchmark("office31").tasks, seeds)
            values = [
                measure(
                    fields
                    | {"source": source, "target": target, "progress": False}
                    | {"split": split | {"seed": seed}}
                )
                for (source, target), seed in runs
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
    "table": functools.partial(print_table, whole_target, [None]),
    "shuffles": functools.partial(print_table, whole_target, SHUFFLES),
    "halves": functools.partial(print_table, half_target, SHUFFLES[:1]),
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
