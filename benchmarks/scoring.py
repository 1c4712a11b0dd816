"""The suite's figures, from each case's predictions."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.suite import KINDS, UNRELATED, Case
from unida_jax.evaluation.predictions import Predictions
from unida_jax.reporting.markdown import pipe_table


class Outcome(NamedTuple):
    """What one case came to, in percent.

    Attributes:
        score: The H-score, or the known accuracy if nothing is unknown.
        estimate_error: How far the mean confidence is from the share of right predictions.
        errors, doubted_errors: The wrong predictions, and those among the least confident tenth.
    """

    row: str
    kind: str
    score: float | None
    accepted: float
    is_mixed: bool
    estimate_error: float
    errors: int
    doubted_errors: int

    @classmethod
    def of(cls, case: Case, predictions: Predictions) -> "Outcome":
        labels = case.task().target_labels
        assert labels is not None
        scores, rejected = predictions.scores(labels), predictions.rejected
        wrong = ~predictions.hits(labels)
        doubted = np.argsort(predictions.confidence)[: round(len(labels) / 10)]
        return cls(
            row=case.row,
            kind=case.kind,
            score=scores["known_accuracy"] if scores["h_score"] is None else scores["h_score"],
            accepted=100 - 100 * rejected.mean(),
            is_mixed=scores["h_score"] is not None,
            estimate_error=100 * abs(predictions.confidence.mean() + wrong.mean() - 1),
            errors=wrong.sum(),
            doubted_errors=wrong[doubted].sum(),
        )


def tables(outcomes: Iterable[Outcome]) -> str:
    """A line for each row of the suite, then one for each awkward kind of task."""
    cells = collections.defaultdict(list)
    for outcome in outcomes:
        cells[outcome.row, outcome.kind].append(outcome)
    rows = list(dict.fromkeys(row for row, _ in cells))

    def mean(field: str, row: str, kinds: Sequence[str]) -> float:
        return np.mean([np.mean([getattr(x, field) for x in cells[row, kind]]) for kind in kinds])

    def figures(row: str) -> list[float]:
        erring = [x for kind in KINDS for x in cells[row, kind] if x.errors]
        doubted = np.mean([100 * x.doubted_errors / x.errors for x in erring] or [100])
        scores = [mean("score", row, kinds) for kinds in (*([kind] for kind in KINDS), KINDS)]
        estimate_error = mean("estimate_error", row, KINDS)
        return [*scores, mean("accepted", row, [UNRELATED]), estimate_error, float(doubted)]

    values = {row: figures(row) for row in rows}
    values["All"] = np.mean(list(values.values()), axis=0).tolist()
    header = ["", *KINDS, "Mean", "Unrelated given a class", "Estimate off by", "Errors doubted"]
    lines = [[name, *(f"{x:.1f}" for x in line)] for name, line in values.items()]
    text = pipe_table([header, *lines])

    awkward = [["", "Measure", *rows, "Mean"]]
    for kind in dict.fromkeys(kind for _, kind in cells if kind not in (*KINDS, UNRELATED)):
        first = cells[rows[0], kind][0]
        line = np.array([mean("score" if first.is_mixed else "accepted", x, [kind]) for x in rows])
        measure = "H-score" if first.is_mixed else "Given a class"
        awkward.append([kind, measure, *(f"{x:.1f}" for x in (*line, line.mean()))])
    return f"{text}\n\n{pipe_table(awkward)}" if awkward[1:] else text
