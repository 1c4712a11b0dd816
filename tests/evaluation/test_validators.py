"""The validators' ratings, on ballots small enough to work out by hand."""

import numpy as np
import pytest

from unida_jax.errors import UserError
from unida_jax.evaluation import validators
from unida_jax.evaluation.validators import VALIDATORS, Ballot


def ballot(closest, scores, threshold=0.5, confidence=0.9):
    closest, scores = np.array(list(closest)), np.array(scores, float)
    confidences = None if confidence is None else np.full(len(scores), confidence)
    return Ballot(np.where(scores > threshold, "unknown", closest), closest, scores, confidences)


ORDER = np.array([0.1, 0.2, 0.3, 0.7, 0.8, 0.9])
GOOD = ballot("aabaaa", ORDER, confidence=0.6)
# Both order the items as GOOD does, on other scales, and reject all of them.
TIMID = [ballot("aabbbb", 0.9 + ORDER / 100), ballot("abbbbb", 5 + 40 * ORDER)]


def test_a_majority_that_rejects_everything_misleads_all_but_the_consensus():
    ballots = [GOOD, *TIMID]
    assert validators.estimate(ballots) == pytest.approx([60, 90, 90])
    assert validators.ensemble(ballots) == validators.ensemble_h(ballots) == [50, 100, 100]
    assert validators.consensus(ballots) == [100, 0, 0]


@pytest.mark.parametrize(("thresholds", "best"), [((1, 1, 0.5), 0), ((0.5, 0.25, 0.15), 1)])
def test_under_relative_thresholds_the_median_run_says_how_much_is_unknown(thresholds, best):
    ballots = [ballot("aaaaaa", ORDER, x) for x in thresholds]
    assert validators.consensus(ballots)[thresholds.index(0.5)] == 100
    relative = [x._replace(is_relative=True) for x in ballots]
    assert np.argmax(validators.consensus(relative)) == best
    assert validators.consensus([*relative[:2], ballots[2]]) == validators.consensus(ballots)


def test_the_h_score_weighs_classes_equally_where_agreement_counts_items():
    ballots = [GOOD, GOOD, ballot("aaaaaa", ORDER, threshold=0.75)]
    assert validators.ensemble(ballots)[2] == pytest.approx(100 * 4 / 6)
    assert validators.ensemble_h(ballots)[2] == pytest.approx(200 / (2 / 1 + 3 / 2))


def test_with_no_new_class_every_rejection_counts_against_a_run():
    assert validators.all_known([GOOD, ballot("aabaaa", ORDER, threshold=1)]) == [70, 100]


def test_a_confident_run_outvotes_a_doubtful_one():
    assert validators.ensemble([GOOD, TIMID[0]]) == [50, 100]


def test_a_tie_between_classes_goes_to_the_run_that_finds_the_item_least_strange():
    ballots = [ballot("ab", [0, 0]), ballot("ca", [0, 1])]
    assert validators.consensus(ballots) == validators.consensus(ballots[::-1])[::-1] == [0, 100]


def test_the_referee_has_half_the_say():
    ballots = [GOOD, ballot("aabaaa", ORDER, threshold=1), TIMID[0]]
    assert validators.refereed(ballots, ballots[1]) == pytest.approx([(100 + 70) / 2, 50, 0])
    with pytest.raises(UserError, match="run of cluster_matching"):
        validators.refereed(ballots)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", sorted(VALIDATORS.keys() - {"estimate"}))
def test_constant_scores_and_no_confidences_are_rated(name):
    ballots = [ballot("abc", [0.1] * 3, confidence=None)] * 2
    assert VALIDATORS[name].rate(ballots, ballots[0]) == [100, 100]
    with pytest.raises(UserError, match="another --validator"):
        validators.estimate(ballots)
