"""Scores the frozen recipes of the papers' methods on the accuracy suite's features.

python -m benchmarks.frozen DATA_DIR FOLDER
python -m benchmarks.frozen DATA_DIR FOLDER --seeds 1 2 --methods source_only dance --set steps=2000

Each run's scores are kept in FOLDER, so a stopped command carries on.
"""

import collections
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

import unida_jax
from benchmarks.accuracy import REPORTED_SEEDS
from benchmarks.candidates import features_parser, list_cases
from benchmarks.scoring import Outcome
from benchmarks.suite import KINDS, ROWS, UNRELATED, Case, Suite
from unida_jax.hashing import json_digest
from unida_jax.reporting.markdown import pipe_table
from unida_jax.runs.fitting import fit
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request

METHODS = (
    *("source_only", "uan", "partial_alignment", "cmu", "dance"),
    *("ovanet", "mlnet", "uniot", "nscl"),
)
SHUFFLED_KINDS = KINDS[:-1]
"""A closed split is the same in every class order, so it cannot be held out."""


class Scores(NamedTuple):
    """One run's figures, in percent.

    Attributes:
        score: The H-score, or the known accuracy if nothing is unknown.
        moved: The length of the adapter's change to the target's features, against their own.
    """

    score: float | None
    auroc: float | None
    accepted: float
    moved: float


Results = Mapping[str, Sequence[tuple[str, str, Scores]]]
"""For each method, each run's backbone, kind of split and scores."""


def run_case(case: Case, request: Request, store: Path) -> Scores:
    """Trains, unless `store` has this run's scores."""
    task = case.task()
    plan = Planner().plan(request, task)
    run = dict(plan.description.identity), plan.description.config.steps
    file = store / f"{json_digest(run)[:16]}.json"
    if not file.exists():
        fitted = fit(plan)
        model, features = fitted.run.model, fitted.embed("target")
        predictions, before = (
            model.predict(task.target.paths, features),
            model.fixed_features(task.target),
        )
        outcome = Outcome.of(case, predictions)
        auroc = predictions.scores(task.target_labels)["auroc"]
        moved = 100 * float(np.linalg.norm(features - before) / np.linalg.norm(before))
        store.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(Scores(outcome.score, auroc, outcome.accepted, moved)))
        partial.replace(file)
    return Scores(*json.loads(file.read_text()))


def report(results: Results) -> str:
    """A table of the scores by backbone, and one by kind of split."""

    def mean(values: Sequence[float | None]) -> str:
        defined = [x for x in values if x is not None]
        return f"{np.mean(defined):.1f}" if defined else ""

    runs = next(iter(results.values()))
    backbones = sorted({backbone for backbone, _, _ in runs})
    by_backbone = [["", *backbones, "Mean", "AUROC", "Features moved"]]
    kinds = [kind for kind in KINDS if any(own == kind for _, own, _ in runs)]
    by_kind = [["", *kinds, "Unrelated given a class"]]
    for method, runs in results.items():
        related = [(backbone, x) for backbone, kind, x in runs if kind != UNRELATED]
        columns = [[x.score for own, x in related if own == name] for name in backbones]
        columns += [[getattr(x, name) for _, x in related] for name in ("score", "auroc", "moved")]
        by_backbone.append([method, *map(mean, columns)])
        columns = [[x.score for _, own, x in runs if own == kind] for kind in kinds]
        columns.append([x.accepted for _, kind, x in runs if kind == UNRELATED])
        by_kind.append([method, *map(mean, columns)])
    return f"{pipe_table(by_backbone)}\n\n{pipe_table(by_kind)}"


def main(arguments: list[str] | None = None) -> None:
    """Prints the tables."""
    parser = features_parser(__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=REPORTED_SEEDS)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, UNRELATED], default=SHUFFLED_KINDS)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--set", nargs="+", default=[], metavar="FIELD=VALUE", help="the config's")
    options = parser.parse_args(arguments)
    suite = Suite(options.data_dir, options.seeds, options.rows, options.each)
    cases = list(list_cases(suite, options.backbones, options.kinds))
    fields = dict(setting.split("=", 1) for setting in options.set)
    results = collections.defaultdict(list)
    for backbone, case in tqdm(cases, leave=False, disable=None):
        for method in options.methods:
            request = Request.of("adapt", method=method, progress=False, **fields)
            results[method].append((backbone, case.kind, run_case(case, request, options.folder)))
        jax.clear_caches()  # Linux allows a process only so many mapped programs.
    print(report(results))


if __name__ == "__main__":
    unida_jax.tune_process()
    main()
