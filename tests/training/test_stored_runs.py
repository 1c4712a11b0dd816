"""Run folders that came from an earlier release, or from another machine."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import unida_jax
from tests.processes import unida

STORED = Path(__file__).with_name("version_1")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize(
    ("run", "target"), [("embeddings_run", "target.npz"), ("images_run", "target")]
)
def test_version_1_predicts_what_it_did(run, target, stored):
    predictions = unida_jax.load(run).predict(target)
    with Path(run, "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert predictions.prediction.tolist() == [row["prediction"] for row in rows]
    scores = [float(row["unknown_score"]) for row in rows]
    np.testing.assert_allclose(predictions.unknown_score, scores, atol=1e-4)


def test_version_1_trains_on(stored):
    before = unida_jax.load("embeddings_run")
    history = before.history
    requested = before.description["run"]["requested"]
    run = unida_jax.train(requested | {"steps": 8}, "embeddings_run")
    assert run.history[:5] == history and len(run.history) == run.step == 8


def test_a_later_format_is_refused(stored):
    path = Path("images_run/config.json")
    description = json.loads(path.read_text())
    description["run"]["format_version"] = 2
    path.write_text(json.dumps(description))
    with pytest.raises(unida_jax.UserError, match=r"format version 2.*Upgrade"):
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
