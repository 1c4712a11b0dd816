"""The relative threshold, by itself and in runs."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.synthetic import COMMON, make_shift, write_shift
from unida_jax.methods import registry
from unida_jax.methods.interface.thresholds import relative_threshold
from unida_jax.methods.source_only import SourceOnly
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request

SOURCE, LABELS, TARGET, TRUTH = make_shift(width=256)
CENTRES = np.array([SOURCE[name == LABELS].mean(axis=0) for name in np.unique(LABELS)])
IS_KNOWN = np.isin(TRUTH, COMMON)


def unlikeness(rows):
    return -(rows @ CENTRES.T).max(axis=1)


def rejected(target, score=unlikeness):
    def features(domain, augmentation=None, indices=slice(None)):
        return {"source": SOURCE, "target": target}[domain][indices]

    passes = SimpleNamespace(features=features, source_labels=LABELS)
    rule = relative_threshold(passes, score, seed=0)
    assert np.isfinite(rule["threshold"]) and rule["score_width"] > 0
    return score(target) > rule["threshold"]


@pytest.mark.parametrize("strength", [1, 0.3])
@pytest.mark.parametrize("rescale", [lambda x: x, lambda x: 7 + x / 1000, lambda x: np.exp(3 * x)])
def test_it_finds_the_unknown_under_any_scale_of_scores_and_size_of_shift(rescale, strength):
    found = rejected(strength * TARGET, lambda rows: rescale(unlikeness(rows)))
    np.testing.assert_array_equal(found, ~IS_KNOWN)


def test_it_rejects_nothing_in_a_target_without_unknown_items():
    assert not rejected(TARGET[IS_KNOWN]).any()


def test_one_item_or_a_constant_score_gives_a_number():
    rejected(TARGET[:1])
    assert not rejected(TARGET, lambda rows: np.ones(len(rows))).any()


def rule_of(config, **fields):
    return Planner().plan(Request.of(config, **fields)).description.config.threshold_rule


def test_it_is_the_default_only_for_the_papers_methods_on_frozen_features(tmp_path):
    config = write_shift(tmp_path)
    for name in registry.BUILT_IN & registry.METHODS.keys() - {"zero_shot"}:
        assert rule_of(config, method=name) == ("own" if name == "cluster_matching" else "relative")
        assert registry.recipe(name, unida_jax.Problem()).threshold_rule == "own"
    assert rule_of(config, method="cluster_matching+ssl") == "own"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"method": "cluster_matching", "threshold_rule": "relative"}, "its own threshold"),
        ({"threshold_rule": "fixed"}, "own, relative"),
        ({"adapter_optimizer": "adamw"}, "adam, sgd"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(fields, message, tmp_path):
    with pytest.raises(unida_jax.UserError, match=message):
        rule_of(write_shift(tmp_path), **fields)


def test_it_changes_the_threshold_alone_and_every_reader_gets_it(tmp_path):
    config = write_shift(tmp_path) | {"method": "source_only", "steps": 50}
    source, labels, target, _ = make_shift()
    own = unida_jax.train(config | {"threshold_rule": "own"}).predict(target)
    run = unida_jax.train(config, tmp_path / "run")
    relative = unida_jax.load(run.workdir).predict(target)
    np.testing.assert_array_equal(relative.unknown_score, own.unknown_score)
    assert own.threshold == 0.5 != relative.threshold == run.result["threshold"]
    np.testing.assert_array_equal(relative.probabilities[:, -1] > 0.5, relative.rejected)

    estimator = unida_jax.UniDAClassifier("source_only", config={"steps": 50})
    estimator.fit(source, labels, X_target=target)
    assert estimator.threshold_ == pytest.approx(relative.threshold, abs=0.02)

    answered = unida_jax.train(config, tmp_path / "run", labels={0: "unknown", 179: "a"})
    predictions = answered.predict(target)
    assert predictions.threshold == relative.threshold
    assert (predictions.unknown_score[[0, 179]] > relative.threshold).tolist() == [True, False]


@mock.patch.dict(registry.METHODS)
def test_a_user_s_method_keeps_its_threshold_unless_asked(tmp_path):
    @unida_jax.register("strict")
    class Strict(unida_jax.Method):
        threshold = -1.0
        heads, logits, objective = SourceOnly.heads, SourceOnly.logits, SourceOnly.objective

    config = write_shift(tmp_path) | {"method": "strict", "steps": 50}
    assert unida_jax.train(config).result["threshold"] == -1
    assert unida_jax.train(config | {"threshold_rule": "relative"}).result["h_score"] > 60


def test_confidences_follow_the_scale_of_the_scores(tmp_path):
    """OVANet's frozen scores crowd near its threshold."""
    config = write_shift(tmp_path, width=256) | {"method": "ovanet", "steps": 320}
    chances = unida_jax.train(config).predict(TARGET).probabilities[:, -1]
    assert np.median(chances[IS_KNOWN]) < 0.3 and np.median(chances[~IS_KNOWN]) > 0.7


@pytest.mark.slow
def test_a_fine_tuned_run_can_ask_for_it(quick_compilation, shallow_network):
    config = SMALL_IMAGES | {"method": "source_only", "steps": 2}
    assert unida_jax.train(config).result["threshold"] == 0.5
    assert unida_jax.train(config | {"threshold_rule": "relative"}).result["threshold"] != 0.5
