"""Ways to rate several runs on one target without its labels. docs/sweeps.md compares them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from unida_jax.data.names import UNKNOWN
from unida_jax.errors import UserError
from unida_jax.evaluation.scores import score

Names = Shaped[np.ndarray, " n"]
"""For each item, a class or "unknown"."""

REFEREE = "cluster_matching"
"""The method whose run gives `refereed` a second opinion."""


class Ballot(NamedTuple):
    """The columns of one run's predictions.csv, and its kind of threshold. It has no labels."""

    prediction: Names
    closest_class: Names
    unknown_score: Float[np.ndarray, " n"]
    confidence: Float[np.ndarray, " n"] | None
    """Format 1 did not store it."""
    is_relative: bool = False
    """Whether the threshold was fitted to the run's scores, rather than a constant."""


def estimate(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """Each run's own estimated accuracy."""
    if any(ballot.confidence is None for ballot in ballots):
        raise UserError(
            "Some of these runs are from a release that estimated no accuracy. Choose another "
            "--validator."
        )
    return [100 * float(_confidence(ballot).mean()) for ballot in ballots]


def ensemble(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """The share of items on which each run agrees with the ensemble: EnsV (Hu et al., 2024).

    The paper averages the runs' probabilities. A run stores only its prediction's, so they vote.
    """
    labels = _joint_prediction(ballots)
    return [100 * float((ballot.prediction == labels).mean()) for ballot in ballots]


def ensemble_h(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """Each run's H-score against the ensemble. Agreeing on one large class does not raise it."""
    return _h_scores(ballots, _joint_prediction(ballots))


def consensus(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """Each run's H-score against the labels that the runs' scores and closest classes agree on.

    Settings move the scale of the unknown score far more than its order, so under a constant
    threshold a majority can reject every item, or none. An item is then unknown if its standardised
    score is above average over the runs. Relative thresholds follow the scale, so under them as
    many items are unknown as the median run rejects. Any other item has the closest class that most
    runs give it.
    """
    classes, scores = _without_thresholds(ballots)
    cut = 0.0
    if all(ballot.is_relative for ballot in ballots):
        accepted = np.median([(ballot.prediction != UNKNOWN).mean() for ballot in ballots])
        cut = np.quantile(scores, accepted)
    return _h_scores(ballots, np.where(scores > cut, UNKNOWN, classes))


def all_known(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """`consensus`, for someone who knows that the target has no new class."""
    return _h_scores(ballots, _without_thresholds(ballots)[0])


def refereed(ballots: Sequence[Ballot], referee: Ballot | None = None) -> list[float]:
    """The mean of `consensus` and of each run's H-score against another method's predictions."""
    if referee is None:
        raise UserError(
            f"The validator refereed needs a finished run of {REFEREE} on every task. Add that to "
            "the sweep's --methods, or choose another --validator."
        )
    return np.mean([consensus(ballots), _h_scores(ballots, referee.prediction)], axis=0).tolist()


class Validator(NamedTuple):
    """`rate` gives each run a rating in percent, and `description` ends a table's note."""

    rate: Callable[[Sequence[Ballot], Ballot | None], list[float]]
    description: str


VALIDATORS: Mapping[str, Validator] = {
    "consensus": Validator(
        consensus, "their H-score against the labels that their scores and closest classes agree on"
    ),
    "refereed": Validator(
        refereed, f"their H-scores against their own consensus and against {REFEREE}'s predictions"
    ),
    "all_known": Validator(
        all_known, "their accuracy against their commonest closest class, as if none were unknown"
    ),
    "ensemble": Validator(ensemble, "their agreement with their ensemble (Hu et al., 2024)"),
    "ensemble_h": Validator(ensemble_h, "their H-score against their ensemble's predictions"),
    "estimate": Validator(estimate, "their own estimated accuracy"),
}
DEFAULT_VALIDATOR = "consensus"


def _confidence(ballot: Ballot) -> Float[np.ndarray, " n"]:
    return np.ones(len(ballot.prediction)) if ballot.confidence is None else ballot.confidence


def _standardised(scores: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    return (scores - scores.mean()) / scores.std() if np.ptp(scores) else np.zeros(len(scores))


def _without_thresholds(ballots: Sequence[Ballot]) -> tuple[Names, Float[np.ndarray, " n"]]:
    """Each item's commonest closest class, and the mean of its standardised unknown scores."""
    scores = np.array([_standardised(ballot.unknown_score) for ballot in ballots])
    # A tie goes to the runs that find the item least strange.
    weights = 1 - np.tanh(scores) / (2 * len(ballots))
    return _vote([ballot.closest_class for ballot in ballots], weights), scores.mean(axis=0)


def _joint_prediction(ballots: Sequence[Ballot]) -> Names:
    return _vote([x.prediction for x in ballots], np.array([_confidence(x) for x in ballots]))


def _vote(votes: Sequence[Names], weights: Float[np.ndarray, "runs n"]) -> Names:
    """For each item, the name with the most weight."""
    names, codes = np.unique(votes, return_inverse=True)
    codes = codes.reshape(weights.shape)
    support = np.array([((codes == own) * weights).sum(axis=0) for own in codes])
    return names[np.take_along_axis(codes, support.argmax(axis=0)[None], axis=0)[0]]


def _h_scores(ballots: Sequence[Ballot], truth: Names) -> list[float]:
    """Or the one accuracy that is defined, if `truth` has only known or only unknown items."""
    classes = np.setdiff1d(truth, [UNKNOWN])
    labels = np.where(truth == UNKNOWN, len(classes), np.searchsorted(classes, truth))
    found = []
    for ballot in ballots:
        closest = np.where(ballot.prediction == truth, labels, -1)
        rejected = ballot.prediction == UNKNOWN
        scores = score(labels, closest, rejected, ballot.unknown_score, classes.tolist())
        defined = scores["h_score"], scores["known_accuracy"], scores["unknown_accuracy"]
        found.append(next(x for x in defined if x is not None))
    return found
