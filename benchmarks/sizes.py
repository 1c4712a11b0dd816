"""Times what surrounds training, and each method's step, at two sizes ten times apart.

The inputs are generated embeddings. Every figure is that of a second call, so without compilation.
"""

import argparse
import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import unida_jax
from benchmarks import ours
from benchmarks.timing import seconds
from unida_jax.experiments import train
from unida_jax.methods import registry
from unida_jax.runs import checkpoints
from unida_jax.runs.fitting import prepare

WIDTH, CLASSES, STEPS, SWEEP_RUNS = 384, 40, 50, 3
METHODS = [
    *(name for name in registry.METHODS if name not in ("cluster_matching", "zero_shot")),
    "uan+ssl",
]


def write_domains(folder: Path, rows: int) -> dict[str, Any]:
    """Two domains with a fifth of private classes each, as config fields."""
    random = np.random.default_rng(0)
    centres, fields = random.normal(size=(2 * CLASSES, WIDTH)), {}
    for domain, first in (("source", 0), ("target", CLASSES // 5)):
        labels, fields[domain] = first + np.arange(rows) % CLASSES, str(folder / f"{domain}.npz")
        features = centres[labels] + random.normal(size=(rows, WIDTH))
        np.savez(fields[domain], features=np.float32(features), labels=labels)
    return fields | {"progress": False}


@contextlib.contextmanager
def watch(module: Any, name: str, times: dict[str, float], title: str) -> Iterator[None]:
    """Records how long the latest call of a module's function took."""
    function = getattr(module, name)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        results = []
        times[title] = seconds(lambda: results.append(function(*arguments, **keywords)))
        return results[0]

    with mock.patch.object(module, name, timed):
        yield


def warm(run: Callable[[], object]) -> float:
    run()
    return seconds(run)


def around_training(fields: dict[str, Any], folder: Path) -> dict[str, float]:
    """With DANCE, whose checkpoint grows with the target."""
    times: dict[str, float] = {}
    config, run = fields | {"method": "dance", "steps": 1}, folder / "run"
    with (
        watch(checkpoints, "save", times, "Saving a checkpoint"),
        watch(train, "render_report", times, "The report"),
    ):
        for name in ("first", "run"):
            unida_jax.train(config, folder / name)
    times["`load`"] = warm(lambda: unida_jax.load(run))
    times["`evaluate`"] = warm(unida_jax.load(run).evaluate)

    def sweep() -> None:
        unida_jax.sweep(config, folder / "sweep", seeds=range(SWEEP_RUNS))

    times["`sweep`, each run of one step"] = seconds(sweep) / SWEEP_RUNS
    times["`sweep` again, all finished"] = seconds(sweep)

    source, target = np.load(fields["source"]), np.load(fields["target"])["features"]
    model, arrays = unida_jax.UniDAClassifier(), (source["features"], source["labels"], target)
    times["`UniDAClassifier.fit`"] = seconds(lambda: model.fit(*arrays))
    times["`UniDAClassifier.predict`"] = warm(lambda: model.predict(target))
    return times


def steps(fields: dict[str, Any], method: str) -> float:
    """Seconds for 1,000 steps of the main phase, from `STEPS` of them."""
    pipeline, state = prepare(ours.plan(fields | {"method": method, "steps": 2000}))
    random = np.random.default_rng(0)
    for name in state.memory.keys() & {"queue", "bank"}:
        state.memory[name] = (
            random.standard_normal(state.memory[name].shape, np.float32) / WIDTH**0.5
        )
    state, _ = ours.take_steps(pipeline, pipeline.devices.replicate(state), range(1))
    return seconds(lambda: ours.take_steps(pipeline, state, range(1, 1 + STEPS))) * 1000 / STEPS


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sizes", description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="in each domain, at the small size")
    small, columns = parser.parse_args().rows, []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UNIDA_CACHE_DIR"] = scratch
        unida_jax.tune_process()
        for rows in (small, 10 * small):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            fields = write_domains(folder, rows)
            times = around_training(fields, folder)
            columns.append(times | {f"1,000 steps of `{x}`": steps(fields, x) for x in METHODS})
    print(f"| Seconds | {small:,} rows | {10 * small:,} rows |\n|---|---|---|")
    for title in columns[0]:
        print(f"| {title} | {columns[0][title]:.2f} | {columns[1][title]:.2f} |")


if __name__ == "__main__":
    main()
