"""Answers, and updating a run with them or with other data."""

import csv
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import unida_jax
from tests import processes
from tests.synthetic import make_shift
from unida_jax import UserError
from unida_jax.cli import main

SOURCE, LABELS, TARGET, TRUTH = make_shift(width=64)
ROWS = {name: np.flatnonzero(name == TRUTH) for name in TRUTH.tolist()}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("source.npz", features=SOURCE, labels=LABELS)
    np.savez("target.npz", features=TARGET, labels=TRUTH)


def adapt(labels=None, workdir="run", **fields):
    return unida_jax.adapt("source.npz", "target.npz", workdir, labels=labels, **fields)


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def outputs(folder):
    names = ["config.json", "predictions.csv", "result.json", "checkpoints/review.npz"]
    return [Path(folder, name).read_bytes() for name in names]


@pytest.mark.parametrize("fields", [{}, {"method": "source_only", "steps": 200}])
def test_three_answers_make_a_class_that_new_items_get_too(fields):
    first = adapt(**fields)
    before = outputs("run")
    run = adapt(dict.fromkeys(ROWS["x"][:3], "okapi"))
    assert run.classes == (*first.classes, "okapi") and "New classes: okapi." in run.changes
    named = run.predictions.prediction == "okapi"
    assert named[ROWS["x"]].mean() >= 0.9 and not named[TRUTH != "x"].any()
    assert run.result["answers"] == 3 and run.result["labelled_items"] == len(TARGET) - 3
    assert run.result["h_score"] >= first.result["h_score"]
    assert outputs("run/previous") == before

    loaded = unida_jax.load("run")
    later = TARGET[ROWS["x"]] + np.random.default_rng(1).normal(0, 0.02, (30, 64))
    assert (loaded.predict(later).prediction == "okapi").mean() >= 0.9
    assert loaded.evaluate() == run.result == json.loads(Path("run/result.json").read_text())
    assert list(loaded.questions) == list(run.questions)
    assert unida_jax.load("run/previous").classes == first.classes
    assert "with answers" in unida_jax.table("run")


def test_an_absurd_answer_is_kept_and_spreads_only_with_support():
    lone = adapt({ROWS["a"][0]: "f"})
    for threshold in (-1, 2):
        assert lone.predict(TARGET, threshold)[ROWS["a"][0]].prediction == "f"
    assert (lone.predictions.prediction[ROWS["a"][1:]] == "a").all()
    supported = adapt(dict.fromkeys(ROWS["a"][1:3], "f"))
    assert (supported.predictions.prediction[ROWS["a"]] == "f").mean() >= 0.9
    assert (supported.predictions.prediction[ROWS["b"]] == "b").all()


def test_a_class_that_answers_make_unknown_forms_its_own_group():
    before = adapt().predictions
    after = adapt(dict.fromkeys(ROWS["a"][:3], "unknown")).predictions
    assert after.rejected[ROWS["a"]].all()
    assert (after.group == before.group)[before.rejected].all()
    assert set(after.group[ROWS["a"]]) == {before.group[before.rejected].max() + 1}


def test_questions_are_distinct_and_answers_typed_beside_them_are_taken(capsys):
    adapt()
    asked, sample = table("run/review.csv"), table("run/spot_check.csv")
    assert list(asked[0]) == ["path", "prediction", "label"] and len(sample) == 30
    assert len({row["path"] for row in asked + sample}) == len(asked) + 30
    assert len({TRUTH[int(row["path"])] for row in asked[:4]}) == 4
    Path("run/review.csv").write_text(f"path;prediction;label\n{asked[0]['path']};x;okapi\n")
    main(["adapt", "source.npz", "target.npz", "--workdir=run"])
    assert "Answers: 1 new" in capsys.readouterr().out
    assert table("run/predictions.csv")[int(asked[0]["path"])]["prediction"] == "okapi"
    assert asked[0]["path"] not in [row["path"] for row in table("run/review.csv")]


def test_the_spot_check_judges_the_run_without_its_own_answers():
    first = adapt()
    rows = [int(row["path"]) for row in table("run/spot_check.csv")]
    guesses = first.predictions.prediction
    labels = {row: guesses[row] for row in rows[:20]} | dict.fromkeys(rows[20:], "f")
    result = adapt(labels).result
    expected = {"size": 30, "answered": 30, "accuracy": 66.67, "low": 47.19, "high": 82.71}
    assert result["spot_check"] == pytest.approx(expected, abs=0.01)
    assert result["trust"] == "low" and "between 47% and 83%" in result["verdict"]


def test_changed_data_keeps_answers_names_and_group_numbers():
    first = adapt(dict.fromkeys(ROWS["x"][:3], "okapi"))
    (number,) = set(first.predictions.group[ROWS["y"]])
    random = np.random.default_rng(5)
    larger = random.normal(0, 1 / 8, 64) + random.normal(0, 0.04, (60, 64)) + TARGET.mean(axis=0)
    kept = np.setdiff1d(range(len(TARGET)), [*ROWS["x"][:3], *ROWS["y"][:10]])
    np.savez("target.npz", features=np.concatenate([larger, TARGET[kept]]))
    np.savez("source.npz", features=SOURCE[LABELS != "f"], labels=LABELS[LABELS != "f"])
    run = adapt()
    assert run.changes[:3] == [
        "The source's items: 0 added, 30 removed.",
        "The target's items: 60 added, 13 removed.",
        "Classes that have gone: f.",
    ]
    old = run.predictions[60:]
    assert (old.prediction[TRUTH[kept] == "x"] == "okapi").mean() >= 0.9
    assert set(old.group[TRUTH[kept] == "y"]) == {number}
    assert run.predictions[:60].group.min() > 1
    assert not adapt().changes


def test_what_is_no_update_is_refused():
    adapt(), adapt(workdir="trained", method="source_only", steps=2)
    np.savez("other.npz", features=TARGET + 1)
    with pytest.raises(UserError, match="holds a different run"):
        unida_jax.adapt("source.npz", "other.npz", "run")
    np.savez("target.npz", features=TARGET[1:])
    with pytest.raises(UserError, match="target_size: 180 there, 179 now"):
        adapt(workdir="trained")
    Path("run/previous").mkdir()
    Path("run/previous/mine.txt").write_text("")
    with pytest.raises(UserError, match="not a run's"):
        adapt()


def test_a_run_of_format_1_is_updated_and_keeps_its_groups():
    stored = processes.ROOT / "tests/runs/version_1"
    for name in ("source.npz", "target.npz"):
        shutil.copy(stored / name, name)
    shutil.copytree(stored / "cluster_matching_run", "run")
    rows = np.load("target.npz")["features"]
    before = unida_jax.load("run").predict(rows)[1:]
    np.savez("target.npz", features=rows[1:])
    after = adapt({0: "okapi"}).predictions
    both = before.rejected & after.rejected
    assert after[0].prediction == "okapi" and both.any()
    assert (before.group == after.group)[both].all()


def test_lost_answers_are_never_passed_over():
    adapt({0: "okapi"})
    Path("run/checkpoints/review.npz").unlink()
    with pytest.raises(UserError, match="holds this run's answers, is missing"):
        unida_jax.load("run")


def test_a_failed_update_changes_nothing(monkeypatch):
    adapt()
    before = outputs("run")
    np.savez("target.npz", features=TARGET[1:])
    monkeypatch.setattr("unida_jax.experiments.train.render_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        adapt()
    assert outputs("run") == before and unida_jax.load("run").result


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["begin", "finish"])
def test_kill_9_during_an_update(moment, tmp_path):
    first = adapt({0: "okapi"})
    before = outputs("run")
    np.savez("target.npz", features=TARGET[:-1])
    prelude = (
        "import os; from unida_jax.runs.writer import RunWriter as W\n"
        f"def kill(*x, step=W.{moment}): step(*x); os.kill(os.getpid(), 9)\nW.{moment} = kill"
    )
    names = (tmp_path / name for name in ("source.npz", "target.npz"))
    killed = processes.unida("adapt", *names, f"--workdir={tmp_path / 'run'}", prelude=prelude)
    assert killed.returncode == -signal.SIGKILL
    survivor = unida_jax.load("run")
    assert survivor.result == first.result
    assert list(survivor.predict(TARGET)) == list(first.predictions)
    assert adapt().result["items"] == len(TARGET) - 1 and outputs("run/previous") == before


def test_precision_and_coverage_on_the_command_line(capsys):
    level = float(np.median(adapt().predictions.confidence))
    main(["predict", "run", "target.npz", f"--min-confidence={level}", "--out=sure.csv"])
    assert sum(not row["prediction"] for row in table("sure.csv")) == 90
    main(["evaluate", "run", f"--min-confidence={level}", "--json"])
    cuts = {cut["min_confidence"]: cut for cut in json.loads(capsys.readouterr().out)["trade_off"]}
    assert cuts[level]["coverage"] == 50 and cuts[level]["expected"] > cuts[0]["expected"]
    with pytest.raises(SystemExit, match="from 0 to 1"):
        main(["predict", "run", "target.npz", "--min-confidence=90"])


def test_the_python_objects_index_and_show_briefly():
    run = adapt({0: "<b>"}, workdir=None)
    found = run.predictions
    assert found["3"] == found[3] == found[2:5][1] == list(found)[3]
    assert len(found[found.rejected]) == found.to_frame().group.count() > 0
    assert found.to_frame().prediction.tolist() == found.prediction.tolist()
    chances = run.predict_proba(TARGET)
    assert chances.shape == (180, len(run.classes) + 1)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert (chances[:, :-1].argmax(axis=1) == found.closest_label)[~found.rejected].all()
    for shown in (run, found, run.config, unida_jax.get_config("office31_extreme")):
        assert len(str(shown)) < 800 and str(shown).count("\n") < 15
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()
