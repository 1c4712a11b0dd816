"""Scores any method and backbone on the accuracy suite.

python -m benchmarks.accuracy DATA_DIR
python -m benchmarks.accuracy DATA_DIR --methods zero_shot dance --set steps=1000
python -m benchmarks.accuracy DATA_DIR --rows office31 --seeds papers
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from tqdm import tqdm

import unida_jax
from benchmarks.scoring import Outcome, tables
from benchmarks.suite import ROWS, Case, Suite
from unida_jax.data.task import Task
from unida_jax.runs.fitting import fit
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request
from unida_jax.training import devices

REPORTED_SEEDS = (11, 12)
"""Nothing is fitted or chosen on these."""


def renamed(task: Task, names: str) -> Task:
    """With its "real" class names, with "numbers" for names, or with the names "shuffled"."""
    choices = {
        "real": task.classes,
        "numbers": map(str, range(len(task.classes))),
        "shuffled": np.random.default_rng(0).permutation(task.classes).tolist(),
    }
    return dataclasses.replace(task, classes=tuple(choices[names]))


def run_case(planner: Planner, request: Request, case: Case, names: str) -> Outcome:
    """Adapts as `unida adapt` does, without the files."""
    task = renamed(case.task(), names)
    plan = planner.plan(request, task)
    with devices.numerics(plan.description.config.precision):
        fitted = fit(plan)
        return Outcome.of(case, fitted.run.model.predict(task.target.paths, fitted.embed("target")))


def suite_parser(description: str | None) -> argparse.ArgumentParser:
    """A command line that names the suite's data."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("data_dir", type=Path, help="holds office31/, drawings/ and aerial/")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--pairs", type=int, help="the most pairs of domains in a row")
    parser.add_argument("--each", type=int, help="the most images of a class in a domain")
    parser.add_argument("--names", choices=["real", "numbers", "shuffled"], default="real")
    return parser


def main(arguments: list[str] | None = None) -> None:
    """Prints the tables of each method."""
    parser = suite_parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["cluster_matching"])
    parser.add_argument("--backbone", default="siglip2_base")
    parser.add_argument("--set", nargs="+", default=[], metavar="FIELD=VALUE", help="the config's")
    parser.add_argument("--awkward", action="store_true", help="add small and odd tasks")
    parser.add_argument(
        "--seeds",
        nargs="+",
        type=lambda text: None if text == "papers" else int(text),
        default=REPORTED_SEEDS,
        help="of the class orders; `papers` does not shuffle",
    )
    options = parser.parse_args(arguments)
    sizes = options.rows, options.each, options.pairs, options.awkward
    cases, planner = list(Suite(options.data_dir, options.seeds, *sizes).cases()), Planner()
    fields = {"backbone": options.backbone, "progress": False}
    fields |= dict(setting.split("=", 1) for setting in options.set)
    for method in options.methods:
        request = Request.of("adapt", method=method, **fields)
        progress = tqdm(cases, method, leave=False, disable=None)
        outcomes = [run_case(planner, request, case, options.names) for case in progress]
        print(f"{method} on {options.backbone}\n\n{tables(outcomes)}\n", flush=True)


if __name__ == "__main__":
    unida_jax.tune_process()
    main()
