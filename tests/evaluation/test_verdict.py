"""What a run says of itself."""

import numpy as np
import pytest

from unida_jax import Predictions
from unida_jax.evaluation.verdict import judge


def predictions(accepted=50, rejected=50, confidence=0.95):
    scores = np.repeat([0.1, 0.9], [accepted, rejected])
    chances = np.where(scores[:, None] < 0.5, np.eye(7)[0], np.eye(7)[6])
    paths, closest = list(map(str, range(len(scores)))), np.zeros(len(scores), int)
    return Predictions(paths, list("abcdef"), closest, scores, 0.5, confidence * chances)


@pytest.mark.parametrize(
    ("given", "calibrated", "confused", "trust", "words"),
    [
        ({}, True, [], "high", "About 95% of the predictions are expected to be right."),
        ({"confidence": 0.85}, True, [], "medium", "About 85%"),
        ({"confidence": 0.6}, True, [], "low", "About 60%"),
        ({}, False, [], "medium", "not calibrated for these features"),
        ({"accepted": 2}, True, [], "low", "share no class: 2 of 52"),
        ({"accepted": 4, "rejected": 1}, True, [], "low", "too small to judge: it has 5 items"),
        ({}, True, [("a", "b")], "medium", "apart: a and b."),
        ({}, True, [("a", "b"), ("c", "d")], "low", "apart: a and b, c and d."),
    ],
)
def test_it_says_how_far_to_trust_and_why(given, calibrated, confused, trust, words):
    verdict = judge(predictions(**given), calibrated, confused)
    assert verdict["trust"] == trust
    assert words in verdict["verdict"]
    assert verdict["estimate_is_rough"] == ("rough" in verdict["verdict"])
    assert verdict["estimated_accuracy"] == pytest.approx(100 * given.get("confidence", 0.95))
