"""The examples of docs/extending.md, and the mistakes that an author makes."""

import pkgutil
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.processes import unida
from tests.synthetic import write_shift
from unida_jax.methods import registry
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
DEFINITIONS = "\n".join(block for block in BLOCKS if "@unida_jax" in block)


@pytest.fixture(autouse=True)
def examples():
    with mock.patch.dict(registry.METHODS), mock.patch.dict(registry.ADDONS):
        exec(DEFINITIONS, {"__name__": __name__})
        yield


def test_the_loss_trains_a_backbone(tmp_path, monkeypatch, shallow_network):
    (usage,) = [block for block in BLOCKS if "@unida_jax" not in block]
    monkeypatch.chdir(tmp_path)
    train, scope = unida_jax.train, {"unida_jax": unida_jax}
    short = SMALL_IMAGES | {"steps": 2}
    monkeypatch.setattr(
        unida_jax, "train", lambda config, to: train(unida_jax.get_config(config, **short), to)
    )
    exec(usage, scope)
    assert scope["run"].config.weights.balance == 0.3
    assert {"balance", "largest_mean"} <= scope["run"].history[0].keys()


@pytest.mark.slow
def test_outside_add_ons_have_their_effect_and_their_run_needs_no_code(tmp_path):
    config = write_shift(tmp_path) | {"method": "dance+balance+simclr", "steps": 100}
    idle = unida_jax.train(config | {"weights": {"balance": 0, "simclr": 0}})
    run = unida_jax.train(config | {"weights": {"balance": 1}}, tmp_path / "run")
    for term in ("balance", "simclr"):
        assert run.history[-1][term] < idle.history[-1][term]
    printed = unida("predict", run.workdir, config["target"])
    assert printed.stdout == (run.workdir / "predictions.csv").read_text()


def test_the_method_learns_and_loads_with_its_file(tmp_path):
    config = write_shift(tmp_path) | {"method": "cosine", "steps": 200}
    run = unida_jax.train(config, tmp_path / "run")
    assert run.result["h_score"] > 60

    del registry.METHODS["cosine"]
    with pytest.raises(unida_jax.UserError, match="'cosine', which is not registered"):
        unida_jax.load(run.workdir)
    (tmp_path / "mine.py").write_text(f"{DEFINITIONS}\ndef get_config():\n    return {{}}\n")
    printed = unida("evaluate", run.workdir, "--json", f"--config={tmp_path / 'mine.py'}")
    assert printed.stdout == (run.workdir / "result.json").read_text()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda step: step.labels("target").sum(), "labels training cannot read"),
        (lambda step: step.is_common("target").sum(), "uses_oracle"),
        (lambda step: step.features("target"), "Reduce it to a scalar"),
        (lambda step: step.features("Target").sum(), "Choose from: source, target"),
    ],
)
def test_an_authors_mistake_is_named(loss, message, tmp_path):
    unida_jax.addon(name="mine")(loss)
    with pytest.raises(unida_jax.UserError, match=message):
        unida_jax.train(write_shift(tmp_path) | {"method": "source_only+mine", "steps": 1})


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(unida_jax.UserError, match="choose a new"):
        unida_jax.register("ssl")


def test_the_methods_logits_advance_its_statistics_and_an_add_ons_do_not(tmp_path):
    @unida_jax.register("normed")
    class Normed(unida_jax.Method):
        sizes: tuple = (8, 4)

        def heads(self):
            network = unida_jax.Mlp(self.sizes, self.setting.num_classes, batch_norm=True)
            return {"head": unida_jax.Head(network, self.setting.width)}

        def logits(self, heads, features):
            return heads("head", features)

        def objective(self, step):
            cost = unida_jax.losses.cross_entropy(step.logits("source"), step.labels())
            return {"classification": cost}

    config = write_shift(tmp_path) | {"steps": 3, "options.sizes": "[6, 5]"}
    alone = unida_jax.train(config | {"method": "normed"}, tmp_path / "run")
    joined = unida_jax.train(config | {"method": "normed+balance", "weights.balance": 0})
    means = [run.model.statistics["head"]["norm_1"]["mean"] for run in (alone, joined)]
    assert means[0].shape == (5,) and means[0].all()
    np.testing.assert_allclose(*means, rtol=1e-5)
    assert unida_jax.load(alone.workdir).evaluate() == alone.result


def plan(tmp_path, **fields):
    return Planner().plan(Request.of(write_shift(tmp_path), **fields))


def test_an_add_on_keeps_its_own_option(tmp_path):
    @unida_jax.register("warm")
    class Warm(unida_jax.AddOn):
        temperature: float = 2

        def weights(self):
            return {"warm": 1}

    def temperatures(method, **options):
        joined = plan(tmp_path, method=method, options=options).objective.combination
        return [getattr(part, "temperature", None) for part in joined.components]

    assert temperatures("dance+warm") == [0.05, 2]
    assert temperatures("dance+warm", temperature=0.1, warm_temperature=0.5) == [0.1, 0.5]
    assert temperatures("uan+warm", temperature=0.5) == [None, 0.5]
    assert temperatures("uan+warm", warm_temperature=0.5) == [None, 0.5]
    (remark,) = plan(tmp_path, method="dance+warm", options={"temperature": 1}).remarks
    assert "options.warm_temperature" in remark


def test_an_add_on_gets_its_own_view_under_a_name_that_is_taken(tmp_path):
    noisy = unida_jax.View("target", unida_jax.Augmentation(min_area=0.5, essential=True))
    unida_jax.addon(0, name="own", views={"target": noisy})(lambda s: s.features("target").std())
    unida_jax.addon(0, name="usual")(lambda step: step.features("target").std())
    config = write_shift(tmp_path) | {"method": "uan+own+usual", "steps": 1}
    (row,) = unida_jax.train(config).history
    assert row["own"] > 1.02 * row["usual"]
    assert len(plan(tmp_path, **config).objective.combination.phases["main"].views) == 3


def test_a_fussy_class_troubles_no_other_method(tmp_path):
    @unida_jax.register("fussy")
    class Fussy(unida_jax.Method):
        def __post_init__(self):
            assert self.setting.num_classes > 100

    assert plan(tmp_path, method="dance", weights={"ssl": 1}).ignored == ("weights.ssl",)


def test_an_option_that_cannot_be_stored_is_refused_before_training(tmp_path):
    @unida_jax.register("odd")
    class Odd(unida_jax.AddOn):
        activation: object = abs

    with pytest.raises(unida_jax.UserError, match=r"options\.activation must be"):
        plan(tmp_path, method="uan+odd")


@pytest.mark.parametrize(
    "path",
    [
        "config.default_config",
        "data.views.View",
        "methods.context.unit_columns",
        "models.backbones.load_backbone",
        "models.heads.Mlp",
    ],
)
def test_the_paths_that_the_manual_has_shown_work(path):
    assert callable(pkgutil.resolve_name(f"unida_jax.{path}"))
