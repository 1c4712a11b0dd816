"""Compares the validators of `unida table --select` on the accuracy suite.

python -m benchmarks.selection DATA_DIR FOLDER
python -m benchmarks.selection DATA_DIR FOLDER --development

FOLDER keeps each run's predictions, so the command resumes. A new recipe makes new runs, but new
code does not: then give an empty folder.
"""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import unida_jax
from benchmarks.accuracy import REPORTED_SEEDS
from benchmarks.candidates import GRIDS, features_parser, list_cases, run_grid
from benchmarks.scoring import Outcome
from benchmarks.suite import KINDS, ROWS, Case, Suite
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.validators import DEFAULT_VALIDATOR, REFEREE, VALIDATORS, Ballot
from unida_jax.reporting.markdown import pipe_table

DEVELOPMENT = (1,), ("sketches", "icons", "aerial"), KINDS[:-1]
"""The seeds, rows and kinds that validators are designed on. A closed split has only one order."""
REPORTED = REPORTED_SEEDS, tuple(ROWS), KINDS


class Grid(NamedTuple):
    """One method's settings on one case: the true score of each, and each validator's rating."""

    row: str
    kind: str
    method: str
    scores: Mapping[str, float]
    ratings: Mapping[str, Sequence[float]]

    def losses(self) -> dict[str, float]:
        """How far below the best setting each way of choosing ends."""
        scores = np.array(list(self.scores.values()))
        picks = {name: scores[np.argmax(ratings)] for name, ratings in self.ratings.items()}
        picks["at random"] = scores.mean()
        return {name: scores.max() - score for name, score in picks.items()}


def rate_case(case: Case, methods: Iterable[str], steps: int, store: Path) -> Iterator[Grid]:
    """Trains and rates each method's grid. A setting that diverged scores 0 and is not picked."""
    task = case.task()
    (second_opinion,) = run_grid(task, REFEREE, steps, store).values()
    referee = _ballot(second_opinion) if second_opinion else None
    for method in methods:
        runs = run_grid(task, method, steps, store)
        ballots = {name: _ballot(own) for name, own in runs.items() if own}
        scores = {name: (own and Outcome.of(case, own).score) or 0.0 for name, own in runs.items()}
        ratings = {}
        for name, validator in VALIDATORS.items():
            rated = dict(zip(ballots, validator.rate([*ballots.values()], referee), strict=True))
            ratings[name] = [rated.get(setting, -np.inf) for setting in runs]
        yield Grid(case.row, case.kind, method, scores, ratings)


def pooled(grids: Sequence[Grid]) -> list[Grid]:
    """As if each row of the suite were one sweep, with one choice for each method."""
    sweeps = collections.defaultdict(list)
    for grid in grids:
        sweeps[grid.row, grid.method].append(grid)
    return [
        Grid(
            row=row,
            kind="all",
            method=method,
            scores={name: fmean(x.scores[name] for x in own) for name in own[0].scores},
            ratings={
                name: np.mean([x.ratings[name] for x in own], axis=0).tolist()
                for name in VALIDATORS
            },
        )
        for (row, method), own in sweeps.items()
    ]


def report(grids: Sequence[Grid]) -> str:
    """The points that each validator loses to the oracle, and the default's worst pick."""
    parts = collections.defaultdict(list)
    for grid in grids:
        parts["No unknowns" if grid.kind in ("partial", "closed") else "Some unknowns"].append(grid)
    lines = [["Points lost", *parts, "Mean", "Median", "Worst", "Pooled mean", "Pooled worst"]]
    for name in grids[0].losses():
        alone, together = ([x.losses()[name] for x in own] for own in (grids, pooled(grids)))
        figures = [fmean(x.losses()[name] for x in part) for part in parts.values()]
        figures += [fmean(alone), median(alone), max(alone), fmean(together), max(together)]
        lines.append([name, *(f"{figure:.1f}" for figure in figures)])
    worst = max(grids, key=lambda grid: grid.losses()[DEFAULT_VALIDATOR])
    setting = list(worst.scores)[np.argmax(worst.ratings[DEFAULT_VALIDATOR])]
    oracle = fmean(max(grid.scores.values()) for grid in grids)
    return (
        f"{pipe_table(lines)}\n\nThe oracle's {len(grids)} choices score {oracle:.1f} on average.\n"
        f"The worst pick of {DEFAULT_VALIDATOR} is for {worst.method} on {worst.row}, "
        f"{worst.kind}: {setting} scores {worst.scores[setting]:.1f}, and the best "
        f"{max(worst.scores.values()):.1f}."
    )


def _ballot(predictions: Predictions) -> Ballot:
    columns = predictions.prediction, predictions.closest_class, predictions.unknown_score
    return Ballot(*columns, predictions.confidence, is_relative=True)  # As frozen recipes are.


def main(arguments: list[str] | None = None) -> None:
    """Prints the comparison."""
    parser = features_parser(__doc__)
    parser.add_argument("--development", action="store_true", help="not the reported class order")
    parser.add_argument("--seeds", nargs="+", type=int, help="of other class orders")
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS)
    parser.add_argument("--methods", nargs="+", choices=GRIDS, default=list(GRIDS))
    parser.add_argument("--steps", type=int, default=400, help="of each run")
    options = parser.parse_args(arguments)
    seeds, rows, kinds = DEVELOPMENT if options.development else REPORTED
    suite = Suite(options.data_dir, options.seeds or seeds, options.rows or rows, options.each)
    cases = list(list_cases(suite, options.backbones, options.kinds or kinds))
    grids = [
        grid
        for _, case in tqdm(cases, leave=False, disable=None)
        for grid in rate_case(case, options.methods, options.steps, options.folder)
    ]
    print(report(grids))


if __name__ == "__main__":
    unida_jax.tune_process()
    main()
