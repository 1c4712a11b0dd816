"""Grids of short runs on the accuracy suite's features, for the validators to choose among."""

import argparse
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.calibrate import frozen_backbone
from benchmarks.suite import KINDS, ROWS, UNRELATED, Case, Labelled, Suite, read_images
from unida_jax.data.readers.checking import check_items
from unida_jax.data.readers.embeddings import list_embeddings
from unida_jax.data.task import Task
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import Predictions
from unida_jax.hashing import json_digest
from unida_jax.runs.fitting import fit
from unida_jax.runs.planning import Planner, RunPlan
from unida_jax.runs.request import Request

logger = logging.getLogger(__name__)

BACKBONES = dict.fromkeys(ROWS, ("resnet50", "dinov2_small")) | {"aerial": ("siglip2_base",)}
"""They take turns in each row. SigLIP 2 is slow, so it gets the smallest set of images."""
GRIDS: Mapping[str, Mapping[str, Sequence[float]]] = {
    "source_only": {"learning_rate": (0.3, 1, 3, 10)},
    "ovanet": {"learning_rate": (0.3, 3), "weights.open_entropy": (1, 5)},
    "dance": {"options.temperature": (0.5, 1), "weights.separation": (1, 5)},
}
"""Multiples of the recipe's values, so that the grids follow the recipes."""


def features_parser(description: str | None) -> argparse.ArgumentParser:
    """A command line that names the suite's data, its backbones, and where results are kept."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("data_dir", type=Path, help="holds office31/, drawings/ and aerial/")
    parser.add_argument("folder", type=Path, help="receives the results")
    parser.add_argument("--backbones", nargs="+", help="to take turns in every row")
    parser.add_argument("--each", type=int, default=20, help="the most images of a class")
    return parser


@functools.cache
def read_features(backbone: str, each: int | None, folder: Path) -> Labelled:
    """The embeddings of the first few images of each class in a domain."""
    images = read_images(folder)
    images = images.of(np.unique(images.names).tolist(), each)
    rows = frozen_backbone(backbone).features(images.domain)
    domain = check_items(list_embeddings(folder.name, rows), range(len(rows))).domain
    return Labelled(domain.select(domain.content_order), images.names[domain.content_order])


def list_cases(
    suite: Suite, backbones: Sequence[str] | None, kinds: Sequence[str]
) -> Iterator[tuple[str, Case]]:
    """For each seed, one case of each row and kind of split, with the backbone whose turn it is."""
    for seed, row, kind in itertools.product(suite.seeds, suite.rows, kinds):
        # An unrelated task has the general one's source, and so can share its compiled programs.
        turn = list(ROWS).index(row) + (0 if kind == UNRELATED else KINDS.index(kind))
        choices = backbones or BACKBONES[row]
        backbone = choices[turn % len(choices)]
        read = functools.partial(read_features, backbone, suite.each)
        own = Suite(suite.data_dir, [seed], [row], read=read)
        yield backbone, next(case for case in own.cases() if case.kind == kind)


def run_grid(task: Task, method: str, steps: int, store: Path) -> dict[str, Predictions | None]:
    """The predictions of each setting, by its multiples, or None if it diverged.

    Those in `store` are not made again.
    """
    planner, grid = Planner(), GRIDS.get(method, {})
    usual = Request.of("adapt", method=method, progress=False)
    recipe: dict[str, Any] = dict(planner.plan(usual, task).description.settings)
    # At the recipe's own rate a short run learns so little that it rejects every item.
    recipe["learning_rate"] *= max(recipe["steps"] / steps, 1)
    base = {"method": method, "steps": steps, "learning_rate": recipe["learning_rate"]}
    found = {}
    for multiples in itertools.product(*grid.values()):
        setting = dict(zip(grid, multiples, strict=True))
        fields = {name: multiple * recipe[name] for name, multiple in setting.items()}
        plan = planner.plan(Request.of("adapt", progress=False, **base | fields), task)
        file = store / f"{json_digest([dict(plan.description.identity), steps])[:16]}.npz"
        if not file.exists():
            _save(file, **_train(plan))
        with np.load(file) as arrays:
            name = ", ".join(f"{name} × {multiple}" for name, multiple in setting.items())
            found[name] = Predictions(task.target.paths, task.classes, **arrays) if arrays else None
    jax.clear_caches()  # Linux allows a process only so many mapped programs.
    return found


def _train(plan: RunPlan) -> dict[str, Any]:
    try:
        fitted = fit(plan)
        made = fitted.run.model.predict(plan.data.task.target.paths, fitted.embed("target"))
    except UserError as error:
        logger.warning("A setting of %s failed: %s", plan.description.config.method, error)
        return {}
    names = "closest_label", "unknown_score", "threshold", "probabilities"
    return {name: getattr(made, name) for name in names}


def _save(file: Path, **arrays: Any) -> None:
    """In one step, since the command may be stopped at any time."""
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savez(partial := file.with_suffix(".partial.npz"), **arrays)
    partial.replace(file)
