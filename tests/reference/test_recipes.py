"""Schedules, the optimiser and the scores."""

from types import SimpleNamespace

import numpy as np
import optax
import pytest

from tests.reference.harness import assert_close, load
from unida_jax.evaluation.scores import score
from unida_jax.methods import uan
from unida_jax.methods.cmu import CMU
from unida_jax.methods.interface import schedules
from unida_jax.methods.interface.base import Problem, Setting
from unida_jax.methods.interface.combination import Combination
from unida_jax.methods.ovanet import OVANet
from unida_jax.methods.uan import UAN
from unida_jax.training.state import Objective

pytestmark = pytest.mark.reference


def test_learning_rate_and_reversal():
    r = load("schedules")
    method = UAN(Setting(horizon=r["horizon"]))
    assert_close(r["lr0"] * method.schedule(r["steps"]), r["lr_inverse"])
    assert_close(schedules.reversal_ramp(r["steps"] / r["horizon"]), r["grl"])


def test_uan_ramps_twice_as_fast():
    source = load("schedules")["grl_uan_first_steps"][:, 0]
    step = SimpleNamespace(count=np.arange(len(source)))
    assert_close(uan.reversal(step, 10_000), source)


def test_cmu_schedules():
    r = load("schedules")
    method = CMU(Setting(horizon=CMU.recipe(Problem(benchmark="office31")).steps))
    assert_close(r["lr0"] * method.schedule(r["steps"]), r["lr_cmu"])
    assert_close(schedules.reversal_ramp(method.progress(r["steps"])), r["grl_cmu"])


def test_optimiser():
    r = load("schedules")
    method = OVANet(Setting(horizon=r["sgd_horizon"]))
    objective = Objective(Combination(method), {}, r["sgd_lr0"], 0.1, r["sgd_weight_decay"])
    phase = method.phases()["main"]
    phase.optimizers["closed"] = lambda *rates: schedules.sgd(*rates, r["sgd_momentum"])
    optimizer, params = objective.optimizers(phase)["closed"], r["sgd_p0"]
    state = optimizer.init(params)
    for gradient, expected in zip(r["sgd_grads"], r["sgd_params"], strict=True):
        updates, state = optimizer.update(gradient, state, params)
        params = optax.apply_updates(params, updates)
        assert_close(params, expected)


def test_scores():
    r = load("metrics")
    count = r["n_source"]
    rejected, classes = r["preds"] == count, [str(label) for label in range(count)]
    ours = score(np.minimum(r["labels"], count), r["preds"] % count, rejected, rejected, classes)
    for name, key in {
        "known_accuracy": "acc_common",
        "unknown_accuracy": "acc_unknown",
        "h_score": "h_score",
        "mean_class_accuracy": "acc_mean_class",
        "known_accuracy_per_sample": "acc_common_per_sample",
        "h_score_per_sample": "h_score_per_sample",
    }.items():
        assert_close(ours[name] / 100, r[key], name=name)

    known, unknown, theta = r["acc_common_per_sample"], r["acc_unknown"], r["theta"]
    balance = ours["balance_h_score"] / 100
    assert_close(balance, (1 + theta) * known * unknown / (theta * known + unknown))
    assert abs(balance - r["balance_h_released"]) > 1e-7
