"""Run folders that came from an earlier release, or from another machine."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import unida_jax
from tests.processes import unida
from unida_jax.runs.folder import RunFolder

STORED = Path(__file__).with_name("version_1")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


EXTENDED = json.loads((STORED / "extended.json").read_text())


@pytest.mark.parametrize("run", sorted(path.name for path in STORED.glob("*_run")))
def test_version_1_predicts_what_it_did(run, stored):
    loaded = unida_jax.load(run)
    predictions = loaded.predict("target" if loaded.description.architecture else "target.npz")
    with Path(run, "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert predictions.prediction.tolist() == [row["prediction"] for row in rows]
    scores = [float(row["unknown_score"]) for row in rows]
    np.testing.assert_allclose(predictions.unknown_score, scores, atol=1e-4)


@pytest.mark.parametrize("run", sorted(path.name for path in STORED.glob("*_run")))
def test_version_1_keeps_its_optimiser_and_its_threshold(run):
    config = RunFolder(STORED / run).description().config
    assert config.threshold_rule == "own"
    assert (config.adapter_optimizer == "sgd") == bool(config.frozen and config.steps)


def test_version_1_trains_on(stored):
    history = unida_jax.load("embeddings_run").history
    run = unida_jax.train({"steps": 8}, "embeddings_run")
    assert run.history[:5] == history and len(run.history) == run.step == 8


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if "ovanet" in x else pytest.mark.slow) for x in EXTENDED]
)
def test_version_1_carries_its_state_on_with_no_flag(name, stored, quick_compilation):
    """mlnet's run has the mixup weight that was once the default."""
    run = unida_jax.train(unida_jax.get_config("adapt", steps=7), name)
    np.testing.assert_allclose([row["loss"] for row in run.history], EXTENDED[name], rtol=1e-4)
    assert unida_jax.load(name).evaluate()["auroc"] == run.result["auroc"]


def test_version_1_gets_its_outputs_again_from_its_own_rule(stored):
    before = Path("cluster_matching_run/predictions.csv").read_text().splitlines()
    run = unida_jax.train("adapt", "cluster_matching_run")
    after = Path("cluster_matching_run/predictions.csv").read_text().splitlines()
    assert [line.split(",")[:3] for line in after] == [line.split(",")[:3] for line in before]
    assert (run.workdir / "report.html").exists()
    assert unida_jax.load(run.workdir).evaluate() == run.result


def test_a_sweep_does_not_take_the_rule_of_version_1_for_today_s(stored):
    Path("cluster_matching_run/report.html").touch()
    fields = {"source": "source.npz", "target": "target.npz", "method": "cluster_matching"}
    (folder,) = unida_jax.sweep(fields, ".")
    assert unida_jax.load(folder).config.options.calibrated
    assert not unida_jax.load("cluster_matching_run").config.options.calibrated
    assert "calibrated=False" in unida_jax.table(".")


def test_a_sweep_reuses_and_tabulates_version_1(stored):
    Path("uniot_run/report.html").touch()
    fields = {"source": "source.npz", "target": "target.npz", "steps": 4, "horizon": 6}
    fields |= {"method": "uniot", "batch_size": 8, "options": {"queue_size": 16, "prototypes": 4}}
    # The frozen recipe of that release.
    fields |= {"adapter_optimizer": "sgd", "threshold_rule": "own"}
    fields |= {"weight_decay": 5e-4, "weights.detection": 0.1}
    before = Path("uniot_run/config.json").read_text()
    assert unida_jax.sweep(fields, ".") == [Path("uniot_run")]
    assert Path("uniot_run/config.json").read_text() == before
    assert "| Partial alignment" in unida_jax.table(".")


def test_a_later_format_is_refused(stored):
    path = Path("images_run/config.json")
    description = json.loads(path.read_text())
    description["run"]["format_version"] = 3
    path.write_text(json.dumps(description))
    with pytest.raises(unida_jax.UserError, match=r"format version 3.*Upgrade"):
        unida_jax.load("images_run")


def test_predicting_unpickles_nothing_runs_nothing_from_the_folder_and_is_offline():
    watch = f"""
import os, sys
def watch(event, arguments):
    from_run = event == "compile" and str(arguments[1]).startswith({str(STORED)!r})
    if from_run or event in ("pickle.find_class", "socket.connect", "socket.getaddrinfo"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(3)
sys.addaudithook(watch)
"""
    done = unida("predict", STORED / "images_run", STORED / "target", prelude=watch)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == 10
