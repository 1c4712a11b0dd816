"""What unset fields resolve to, and rules that come from the whole target."""

import collections
from unittest import mock

import jax
import numpy as np
import pytest

import unida_jax
from tests.synthetic import make_shift, write_shift
from unida_jax.methods import registry
from unida_jax.methods.cmu import CMU
from unida_jax.methods.interface.base import Problem, Setting
from unida_jax.methods.uniot import UniOT


@pytest.mark.parametrize(
    ("method", "benchmark", "expected"),
    [
        ("uan+ssl", "office31", (10_000, 36, 0.001)),
        ("uan", "officehome", (10_000, 36, 0.01)),
        ("uniot+ssl", "office31", (10_000, 36, 0.01)),
        ("ovanet+scl", "domainnet", (10_000, 36, 0.01)),
        ("nscl", "domainnet", (15_000, 80, 0.012)),
        ("mlnet", "visda", (25_000, 36, 0.01)),
        ("cmu", "visda", (16_000, 32, 0.01)),
    ],
)
def test_benchmarks_get_the_published_recipe(method, benchmark, expected):
    recipe = registry.recipe(method, Problem(benchmark=benchmark))
    assert (recipe.steps, recipe.batch_size, recipe.learning_rate) == expected
    assert recipe.weight_decay == (1e-3 if method == "cmu" else 5e-4)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (Problem(benchmark="officehome"), (150, 4000)),
        (Problem(5, 50, 3), (3, 256)),
        (Problem(10, 900, 900), (60, 900)),
        (Problem(345, 10**6, 10**6), (1000, 5000)),
    ],
)
def test_uniot_is_sized_for_the_data(problem, expected):
    options = registry.recipe("uniot", problem).options
    assert (options["prototypes"], options["queue_size"]) == expected


@pytest.mark.parametrize(
    ("method", "term", "published"),
    [
        ("uan", "adversarial", 0.5),
        ("partial_alignment", "adversarial", 0.5),
        ("ovanet", "one_vs_all", 1),
        ("mlnet", "mixup", 0.1),
        ("uniot", "detection", 0.1),
    ],
)
def test_only_frozen_runs_depart_from_the_published_weights(method, term, published):
    tuned, frozen = (registry.combine(method, Setting(frozen=x), {}) for x in (False, True))
    assert tuned.weights()[term] == published != frozen.weights()[term]


@pytest.mark.parametrize(
    ("problem", "official"),
    [
        (Problem(benchmark="office31"), True),
        (Problem(benchmark="office31", frozen=True), False),
        (Problem(benchmark="digits"), False),
        (Problem(), False),
    ],
)
@pytest.mark.parametrize("method", ["uan", "uan+ssl"])
def test_uan_takes_the_official_loss_where_scores_are_published(method, problem, official):
    assert registry.recipe(method, problem).options["double_softmax"] is official


def test_cmu_keeps_its_proportions_at_any_horizon():
    for horizon, unit in [(16_000, 500), (32, 1)]:
        steps = collections.Counter(map(CMU(Setting(horizon=horizon)).phase_at, range(horizon)))
        assert steps == {"pretrain": 2 * unit, "ensemble": 10 * unit, "main": 20 * unit}
    short = CMU(Setting(horizon=3))
    assert [short.phase_at(step) for step in range(3)] == ["pretrain", "ensemble", "main"]
    assert [short.refreshes_at(step) for step in range(3)] == [False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "size"),
    [*((x, 1) for x in ("uniot+ssl", "cmu", "dance", "mlnet", "nscl", "uan")), ("mlnet", 3)],
)
def test_a_data_set_smaller_than_a_batch_trains(method, size, tmp_path, quick_compilation):
    config = write_shift(tmp_path, per_class=1) | {"method": method, "steps": 6}
    np.savez(config["target"], features=make_shift()[2][:size])
    assert unida_jax.train(config).result["items"] == size


@pytest.mark.slow
def test_uniots_rule_for_one_image_agrees_with_the_whole_set(tmp_path):
    config = write_shift(tmp_path, per_class=100, spread=1.2) | {"method": "uniot", "steps": 100}
    config["threshold_rule"] = "own"
    with mock.patch.object(UniOT, "finalise", autospec=True, side_effect=UniOT.finalise) as spy:
        run = unida_jax.train(config)
    method, passes, memory = spy.call_args.args
    features = passes.features("target")
    found = jax.jit(lambda: method.whole_set(passes.heads, features, memory, passes.key))()
    whole_set = np.where(found.confident, found.labels, -1)[: len(features)]

    alone = run.model.predict([""] * len(features), features)
    assert 0.1 < alone.rejected.mean() < 0.9
    assert (np.where(alone.rejected, -1, alone.closest_label) == whole_set).mean() >= 0.99
