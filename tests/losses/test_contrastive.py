"""The losses without official code, against their formulas written out pair by pair."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

from unida_jax import losses
from unida_jax.losses.all_in_one import all_in_one_terms
from unida_jax.methods.interface.base import Setting
from unida_jax.methods.nscl import NSCL

BATCH = 5
RANDOM = np.random.default_rng(0)
FEATURES, PROJECTIONS = RANDOM.normal(size=(2, 2, BATCH, 7)).astype(np.float32)
UNIT = PROJECTIONS / np.linalg.norm(PROJECTIONS, axis=-1, keepdims=True)


def test_info_nce():
    items, costs = np.concatenate(UNIT), []
    for i, item in enumerate(items):
        scores = np.exp(items @ item / 0.1)
        costs.append(-np.log(scores[(i + BATCH) % len(items)] / np.delete(scores, i).sum()))
    assert losses.info_nce(PROJECTIONS) == pytest.approx(np.mean(costs), rel=1e-4)


def test_alignment_and_uniformity():
    cosines = np.sum(UNIT[0] * UNIT[1], axis=1)
    assert losses.alignment_loss(UNIT) == pytest.approx(2 - 2 * cosines.mean(), rel=1e-4)
    pairs = [np.exp(-2 * np.sum((a - b) ** 2)) for a, b in itertools.combinations(UNIT[0], 2)]
    assert losses.uniformity_loss(UNIT[0]) == pytest.approx(np.log(np.mean(pairs)), rel=1e-4)


def test_soft_contrastive_loss_in_the_papers_form():
    def similarity(distance, freedom):
        return min((1 + distance**2 / freedom) ** (-(freedom + 1) / 2), 1 - 1e-6)

    inputs, outputs, costs = np.concatenate(FEATURES), np.concatenate(PROJECTIONS), []
    for i, j in itertools.permutations(range(2 * BATCH), 2):
        closer = 0.1 if abs(i - j) == BATCH else 1
        p = similarity(closer * np.linalg.norm(inputs[i] - inputs[j]), 100)
        q = similarity(np.linalg.norm(outputs[i] - outputs[j]), 10)
        costs.append(-p * np.log(q) - (1 - p) * np.log(1 - q))
    ours = NSCL(Setting(), form="paper").contrast(jnp.array(FEATURES), jnp.array(PROJECTIONS))
    assert ours["scl"] == pytest.approx(np.mean(costs), rel=1e-4)


def test_the_papers_margin_is_the_true_classes():
    logits, labels = np.log([[[0.1, 0.2], [0.3, 0.4]]]), jnp.array([0])
    margins = [all_in_one_terms(logits, labels, true_margin=true)[2] for true in (True, False)]
    assert margins == pytest.approx(np.log1p(np.exp([0.2 - 0.3, 0.2 - 0.4])), rel=1e-5)


def test_distances_survive_a_large_offset():
    rows = FEATURES[0] + np.float32(1e3)
    exact = np.sum((rows[:, None].astype(float) - rows) ** 2, axis=-1)
    np.testing.assert_allclose(losses.squared_distances(rows, rows), exact, atol=1e-3)
