"""From a fitted model and a person's answers to the final predictions, and the next questions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from unida_jax.data.answers import Answers
from unida_jax.data.domain import Domain
from unida_jax.data.names import UNKNOWN
from unida_jax.data.task import Task
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.reliability import spot_check
from unida_jax.evaluation.result import SpotCheck
from unida_jax.methods.review.questions import choose_questions
from unida_jax.runs.ledger import Ledger, Listing
from unida_jax.training.model import Model
from unida_jax.training.regrouping import Groups, regroup
from unida_jax.training.standardiser import standardise, unstandardise
from unida_jax.training.teaching import Row, teach, teachers, with_points

QUESTIONS, SPOT_CHECK = 100, 30
SAMPLE = 4_000
"""The most items that are grouped, or weighed as questions. It bounds time and memory."""


class Review(NamedTuple):
    """A run's last word on its target. `questions` and `spot_check` are rows of that."""

    model: Model
    ledger: Ledger
    predictions: Predictions
    questions: Sequence[int]
    spot_check: Sequence[int]


def review(
    model: Model,
    step: int,
    task: Task,
    features: Float[np.ndarray, "n dim"],
    answers: Answers,
    earlier: Ledger,
) -> Review:
    """Applies all of a run's answers, so the order in which they came makes no difference."""
    target, scale = task.target, model.standardiser
    fair, rows = target.content_order[:SAMPLE], {x: n for n, x in enumerate(target.digests)}
    known = {key: standardise(row[None], scale)[0] for key, row in earlier.teachers.items()}
    known = teachers(answers, known | {key: features[rows[key]] for key in answers.keys() & rows})
    untaught = with_points(model, features[fair])
    model = teach(untaught, answers, known) if answers else model

    grouped = [*dict.fromkeys([*fair.tolist(), *(rows[key] for key in known if key in rows)])]
    groups = earlier.groups and earlier.groups._replace(
        features=standardise(earlier.groups.features, scale)
    )
    digests = [target.digests[row] for row in grouped]
    model, groups = regroup(untaught, model, features[grouped], digests, groups)
    predictions = model.predict(target.paths, features, digests=target.digests)

    # By the other half of the digests, so that new items leave most of the sample as it was.
    spot = [rows[key] for key in sorted(rows, key=lambda key: key[16:])]
    spot = spot[: min(SPOT_CHECK, len(spot) // 3)]
    ledger = Ledger(
        step=step,
        amendments=model.amendments,
        answers=answers,
        teachers={key: unstandardise(row, scale) for key, row in known.items()},
        groups=groups and groups._replace(features=unstandardise(groups.features, scale)),
        listing=Listing(
            task.source.digests, target.digests, target.paths, predictions.prediction.tolist()
        ),
        spot_check=_judge(untaught, target.select(spot), features[spot], answers, known),
    )
    questions = _questions(untaught, target, features, predictions, spot)
    return Review(model, ledger, predictions, questions, spot)


def recall_groups(model: Model, target: Domain) -> Groups | None:
    """`Ledger.groups` for a stored model that has no ledger, from the items of a target."""
    sample = target.select(target.content_order[:SAMPLE])
    features = model.embed(sample)
    model = with_points(model, features)
    groups = regroup(model, model, features, sample.digests, None)[1]
    return groups and groups._replace(features=unstandardise(groups.features, model.standardiser))


def _questions(
    untaught: Model,
    target: Domain,
    features: Float[np.ndarray, "n dim"],
    predictions: Predictions,
    spot: Sequence[int],
) -> list[int]:
    """Of a large target, the most doubtful items and a fair sample of the rest are weighed."""
    doubts, order = 1 - predictions.confidence, target.content_order
    doubtful = order[np.argsort(-doubts[order], kind="stable")[: SAMPLE // 2]]
    rows = np.array([*dict.fromkeys([*doubtful.tolist(), *order[:SAMPLE].tolist()])][:SAMPLE])
    is_spot = np.isin([target.digests[row] for row in rows], [target.digests[row] for row in spot])
    points = untaught.believe(features[rows], points=True).point
    allowed = ~predictions.answered[rows] & ~is_spot
    chosen = choose_questions(points, predictions.label[rows], doubts[rows], allowed, QUESTIONS)
    return rows[chosen].tolist()


def _judge(
    untaught: Model,
    spot: Domain,
    features: Float[np.ndarray, "n dim"],
    answers: Answers,
    known: Mapping[str, Row],
) -> SpotCheck | None:
    """The spot check's answers against what the run would say without them."""
    if not (rows := [row for row, key in enumerate(spot.digests) if key in answers]):
        return None
    others = {key: answer for key, answer in answers.items() if key not in spot.digests}
    guesses = teach(untaught, others, known).predict(spot.paths, features)
    labels = [answers[spot.digests[row]].label for row in rows]
    truth = [label if label in guesses.classes else UNKNOWN for label in labels]
    return spot_check(guesses.prediction[rows] == truth, len(spot))
