"""The examples of docs/extending.md, and the mistakes that an author makes."""

import re
from pathlib import Path
from unittest import mock

import pytest

import unida_jax
from tests.processes import unida
from tests.runs import SMALL_IMAGES
from tests.synthetic import write_shift
from unida_jax.methods import registry

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
DEFINITIONS = "\n".join(block for block in BLOCKS if "@unida_jax" in block)


@pytest.fixture(autouse=True)
def examples():
    with mock.patch.dict(registry.METHODS), mock.patch.dict(registry.ADDONS):
        exec(DEFINITIONS, {"__name__": __name__})
        yield


def test_the_loss_trains_a_backbone(tmp_path, monkeypatch):
    (usage,) = [block for block in BLOCKS if "@unida_jax" not in block]
    monkeypatch.chdir(tmp_path)
    train, scope = unida_jax.train, {"unida_jax": unida_jax}
    short = SMALL_IMAGES | {"steps": 2}
    monkeypatch.setattr(
        unida_jax, "train", lambda config, to: train(unida_jax.get_config(config, **short), to)
    )
    exec(usage, scope)
    assert scope["run"].config.weights.confidence == 0.3
    assert {"confidence", "largest_entropy"} <= scope["run"].history[0].keys()


def test_outside_add_ons_have_their_effect_and_their_run_needs_no_code(tmp_path):
    config = write_shift(tmp_path) | {"method": "dance+confidence+simclr", "steps": 100}
    idle = unida_jax.train(config | {"weights": {"confidence": 0, "simclr": 0}})
    run = unida_jax.train(config | {"weights": {"confidence": 1}}, tmp_path / "run")
    for term in ("confidence", "simclr"):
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
