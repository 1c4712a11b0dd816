"""Fits the default method's weights, and scores each image set under weights that never saw it.

python -m benchmarks.calibrate DATA_DIR words --write
python -m benchmarks.calibrate DATA_DIR embeddings --write

The weights are fitted on the class orders of `FITTED_SEEDS`. The tables are for other orders, with
each image set scored under weights that were fitted on the other sets alone.
"""

import collections
import functools
import tomllib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

import unida_jax
from benchmarks.accuracy import REPORTED_SEEDS, renamed, suite_parser
from benchmarks.scoring import Outcome, tables
from benchmarks.suite import KINDS, ROWS, UNRELATED, Case, Suite
from unida_jax.evaluation.predictions import Predictions
from unida_jax.methods.context import Arrays
from unida_jax.methods.default import calibration
from unida_jax.methods.default.calibration import Weights
from unida_jax.methods.default.cluster_matching import ClusterMatching, survey
from unida_jax.methods.interface.base import Decision
from unida_jax.methods.review.beliefs import Beliefs
from unida_jax.models.backbones import build_backbone, load_backbone
from unida_jax.models.precision import default_precision
from unida_jax.training.extractor import Extractor
from unida_jax.training.feature_cache import FrozenBackbone
from unida_jax.training.standardiser import fit_standardiser, standardise
from unida_jax.training.vocabulary import load_words

FITTED_SEEDS = (1, 2, 3)
LOOSENESS = 300
"""The inverse of the penalty on standardised weights. A looser fit carries over less well."""
OTHER, RIGHT, UNKNOWN = range(3)
HEADER = "# Fitted by `python -m benchmarks.calibrate`. See docs/default-method.md.\n"


class Design(NamedTuple):
    """One set of weights: the features that it is fitted on, and each regression's quantities."""

    backbones: Mapping[str, int | None]
    """With the most images of a class that each sees."""
    related: Sequence[str]
    known: Sequence[str]
    all_known: float = 1.0
    """The weight, in `known`, of a task in which nothing is unknown."""


OUTCOME = ("odds", "known_share", "margin", "own_margin", "likeness", "good_margin", "doubt")
DESIGNS = {
    "words": Design(
        {"siglip2_base": 32},
        related=(),
        known=(
            *("match", "standing", "margin", "word_gap", "word_lead", "likeness", "isolation"),
            *("doubt", "classes_present", "good_margin", "good_word_lead", "smallness"),
        ),
    ),
    "embeddings": Design(
        {"dinov2_small": 12, "resnet18": 12, "siglip2_base": 12},
        related=("good_match", "cohesion"),
        known=("standing", "clear_doubt", "isolation"),
        all_known=0.4,
    ),
}


class Seen(NamedTuple):
    """A case's evidence, with the truth about each image."""

    case: Case
    backbone: str
    evidence: Arrays
    closest: Int[np.ndarray, " n"]
    truth: Int[np.ndarray, " n"]

    def columns(self, names: Sequence[str], **more: float | np.ndarray) -> Float[np.ndarray, "n k"]:
        quantities = self.evidence | more
        return np.stack([np.broadcast_to(quantities[x], self.truth.shape) for x in names], axis=1)


Tasks = Sequence[tuple[Seen, float]]
"""Each with its weight in the fit."""


@functools.cache
def frozen_backbone(name: str) -> FrozenBackbone:
    backbone, precision = load_backbone(name, None, 0), default_precision()
    extractor = Extractor(build_backbone(backbone.architecture, precision), precision, 224, True)
    digest, origin = backbone.origin["digest"], backbone.origin["name"]
    return FrozenBackbone(extractor, backbone.variables, digest, backbone.width, origin)


def look(case: Case, name: str, with_words: bool, names: str = "real") -> Seen:
    """All of the method that comes before the weights."""
    backbone, task = frozen_backbone(name), renamed(case.task(), names)
    words = load_words(backbone.digest, backbone.origin, task.classes) if with_words else None
    source, target = backbone.features(task.source), backbone.features(task.target)
    standardiser = fit_standardiser(source, keep_origin=with_words)
    source, target = standardise(source, standardiser), standardise(target, standardiser)
    rule, sample, evidence = survey(source, task.source_labels, len(task.classes), target, words)
    closest, labels = rule["owners"][sample.kind], task.target_labels
    truth = np.select([labels == len(task.classes), labels == closest], [UNKNOWN, RIGHT], OTHER)
    return Seen(case, name, evidence, closest, truth)


def fit_weights(design: Design, seen: Sequence[Seen]) -> Weights:
    """Each kind of task counts the same in each row, but an awkward one with known images less."""
    counts = collections.Counter((x.case.row, x.case.kind) for x in seen)
    tasks = []
    for x in seen:
        is_whole = x.case.kind in KINDS or (x.truth == UNKNOWN).all()
        tasks.append((x, (1 if is_whole else 0.25) / counts[x.case.row, x.case.kind]))
    weights = {"related": _fit_related(design, tasks)} if design.related else {}
    weights["known"] = _fit_known(design, tasks)
    return weights | _fit_outcomes(tasks, weights)


def _fit_related(design: Design, tasks: Tasks) -> dict[str, float]:
    """Unrelated tasks count less where the features are so weak that every task looks like one."""
    closed = collections.defaultdict(list)
    for x, _ in tasks:
        if x.case.kind == "closed":
            closed[x.backbone, x.case.row].append(np.mean(x.truth == RIGHT))
    rows = []
    for x, share in tasks:
        if x.case.kind == UNRELATED:
            weight = share * np.mean(closed[x.backbone, x.case.row]) ** 4
            rows.append((x.columns(design.related)[:1], [False], [weight]))
        elif x.case.kind in KINDS:
            rows.append((x.columns(design.related)[:1], [True], [share]))
    return _regress(design.related, rows, 1e4)[0]


def _fit_known(design: Design, tasks: Tasks) -> dict[str, float]:
    """An image whose closest class is another known one is wrong either way, and is left out."""
    rows = []
    for x, share in tasks:
        if design.related and (x.truth == UNKNOWN).all():
            continue
        sizes = np.bincount(x.truth, minlength=3) * [0, 1, 1]
        each = (sizes > 0) / (sizes.clip(1) * max(1, int(np.count_nonzero(sizes))))
        weight = share if sizes[UNKNOWN] else share * design.all_known
        rows.append((x.columns(design.known), x.truth == RIGHT, weight * each[x.truth]))
    return _regress(design.known, rows)[0]


def _fit_outcomes(tasks: Tasks, weights: Weights) -> dict[str, dict[str, float]]:
    rows = []
    for x, share in tasks:
        odds, size = calibration.known_odds(weights, x.evidence), len(x.truth)
        sure, known = odds.clip(-calibration.SURE, calibration.SURE), calibration.known_share(odds)
        columns = x.columns(OUTCOME, odds=sure, known_share=known)
        rows.append((columns, x.truth, np.full(size, share / size)))
    return dict(zip(("right", "unknown"), _regress(OUTCOME, rows, 1e4), strict=True))


def _regress(
    names: Sequence[str], rows: Sequence[tuple], looseness: float = LOOSENESS
) -> list[dict[str, float]]:
    """From columns, outcomes and weights, the log odds of each outcome against the first."""
    columns, outcomes, weights = map(np.concatenate, zip(*rows, strict=True))
    mean, spread = columns.mean(axis=0), columns.std(axis=0).clip(1e-6)
    model = LogisticRegression(alpha=1 / looseness, solver="newton-cholesky")
    model.fit((columns - mean) / spread, outcomes, weights / weights.sum())
    found = np.column_stack(
        [model.coef_ / spread, model.intercept_ - model.coef_ @ (mean / spread)]
    )
    found = found if len(found) == 1 else found[1:] - found[0]
    return [dict(zip([*names, "bias"], row.round(3).tolist(), strict=True)) for row in found]


def outcome(seen: Seen, weights: Weights) -> Outcome:
    """What the method makes of a case under these weights."""
    odds, task = calibration.known_odds(weights, seen.evidence), seen.case.task()
    evidence = seen.evidence | {"known_share": calibration.known_share(odds)}
    scores, chances = 1 / (1 + np.exp(odds)), calibration.chances(weights, evidence, odds)
    threshold, decision = ClusterMatching.threshold, Decision(seen.closest, scores, chances=chances)  # type: ignore[arg-type]
    beliefs = Beliefs.of(decision, len(task.classes), threshold, ClusterMatching.score_width)
    arrays = seen.closest, scores, threshold, beliefs.probabilities
    return Outcome.of(seen.case, Predictions(task.target.paths, task.classes, *arrays))


def held_out(design: Design, fitted: Sequence[Seen], scored: Sequence[Seen]) -> list[Outcome]:
    """Each of `scored`, under weights from the other image sets."""

    @functools.cache
    def without(image_set: str) -> Weights:
        return fit_weights(design, [x for x in fitted if ROWS[x.case.row].image_set != image_set])

    return [outcome(x, without(ROWS[x.case.row].image_set)) for x in scored]


def write(name: str, weights: Weights) -> None:
    """Replaces one design's weights in the package."""
    content = tomllib.loads(calibration.FILE.read_text(encoding="utf-8")) | {name: weights}
    lines = [HEADER]
    for design, regressions in content.items():
        for regression, table in regressions.items():
            lines += [f"\n[{design}.{regression}]\n", *(f"{k} = {x}\n" for k, x in table.items())]
    calibration.FILE.write_text("".join(lines), encoding="utf-8")


def main() -> None:
    """Fits one design, and prints its tables."""
    parser = suite_parser(__doc__)
    parser.add_argument("design", choices=DESIGNS)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    design = DESIGNS[options.design]

    def look_at(seeds: Sequence[int], backbone: str, names: str) -> list[Seen]:
        each = options.each or design.backbones[backbone]
        suite = Suite(options.data_dir, seeds, options.rows, each, options.pairs, awkward=True)
        cases = tqdm(list(suite.cases()), backbone, leave=False, disable=None)
        return [look(case, backbone, options.design == "words", names) for case in cases]

    fitted = [x for name in design.backbones for x in look_at(FITTED_SEEDS, name, "real")]
    if options.write:
        write(options.design, fit_weights(design, fitted))
    for name in design.backbones:
        outcomes = held_out(design, fitted, look_at(REPORTED_SEEDS, name, options.names))
        print(f"{options.design} on {name}\n\n{tables(outcomes)}\n", flush=True)


if __name__ == "__main__":
    unida_jax.tune_process()
    main()
