"""Run folders, fine-tuning, and what may and may not reach training."""

import contextlib
import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import unida_jax
from tests.inspection import (
    SMALL_IMAGES,
    assert_same_checkpoint,
    read_checkpoint,
    recorded_pipelines,
)
from tests.synthetic import make_shift, write_shift
from unida_jax import UserError
from unida_jax.runs.events import Events
from unida_jax.runs.folder import RunFolder
from unida_jax.runs.writer import RunWriter


@pytest.fixture
def config(tmp_path):
    return write_shift(tmp_path) | {"method": "ovanet", "steps": 60}


@pytest.mark.slow
def test_fine_tuning_resumes_to_the_same_bits_and_evaluates_alike(
    tmp_path, shallow_network, quick_compilation
):
    config = SMALL_IMAGES | {"method": "uan+ssl", "horizon": 6}
    with recorded_pipelines() as pipelines:
        run = unida_jax.train(config | {"steps": 6}, tmp_path / "unbroken")
    assert pipelines[0].programs.by_phase["main"]._cache_size() == 1
    for steps in (2, 6):
        unida_jax.train(config | {"steps": steps}, tmp_path / "resumed")
    assert_same_checkpoint(tmp_path / "unbroken", tmp_path / "resumed")
    assert unida_jax.load(run.workdir).evaluate() == run.result


def test_the_folder_holds_every_record(config, tmp_path):
    run = unida_jax.train(config | {"eval_every": 25}, tmp_path / "run")
    description = json.loads((run.workdir / "config.json").read_text())
    assert (description["batch_size"], description["weights"]["open_entropy"]) == (36, 0.01)
    assert description["run"]["split"]["target_private"] == ["x", "y"]
    assert json.loads((run.workdir / "result.json").read_text()) == run.result
    assert "closed/kernel" in (run.workdir / "parameters.txt").read_text()

    assert [row["step"] for row in run.history] == list(range(1, 61))
    assert [row["step"] for row in run.history if "h_score" in row] == [25, 50]
    first = run.history[0]
    weighted = sum(weight * first[term] for term, weight in description["weights"].items())
    assert first["loss"] == pytest.approx(weighted)
    events = EventAccumulator(str(run.workdir / "tensorboard")).Reload()
    assert {"loss", "one_vs_all", "h_score"} <= set(events.Tags()["scalars"])


@pytest.mark.parametrize("method", ["uan", pytest.param("uniot", marks=pytest.mark.slow)])
def test_target_labels_their_order_and_scoring_change_nothing(
    config, method, tmp_path, quick_compilation
):
    rows, order = make_shift()[2], np.random.default_rng(0).permutation(180)
    np.savez(tmp_path / "bare.npz", features=rows[order])
    config |= {"method": method, "steps": 20}
    scored = unida_jax.train(config | {"eval_every": 7}, tmp_path / "scored")
    bare = unida_jax.train(config | {"target": str(tmp_path / "bare.npz")}, tmp_path / "bare")
    assert_same_checkpoint(scored.workdir, bare.workdir)
    assert bare.result["h_score"] is None
    assert (scored.result["noise_rate"] is not None) == (method == "uan")


def test_oracle_weights_are_as_noisy_as_asked(config, tmp_path):
    config |= {"method": "partial_alignment", "options": {"weighting": "oracle", "flip_rate": 0.25}}
    result = unida_jax.train(config).result
    assert result["oracle"]
    assert result["noise_rate"] == pytest.approx(25, abs=3)

    np.savez(tmp_path / "bare.npz", features=make_shift()[2])
    with pytest.raises(UserError, match="oracle needs a label"):
        unida_jax.train(config | {"target": str(tmp_path / "bare.npz")})


def test_label_noise_reaches_training(config):
    with recorded_pipelines() as pipelines:
        clean, noisy = (unida_jax.train(config | {"label_noise": rate}) for rate in (0, 0.4))
    assert (pipelines[0].source_labels != pipelines[1].source_labels).mean() == pytest.approx(
        0.4, abs=0.1
    )
    assert noisy.history[-1]["classification"] > clean.history[-1]["classification"] + 0.5


@pytest.mark.slow
def test_a_phase_leaves_other_groups_untouched(config, tmp_path, quick_compilation):
    config |= {"method": "cmu", "horizon": 64}
    saved = []
    for steps in (0, 4, 6):  # The start, the end of pre-training, the end of the members' phase.
        unida_jax.train(config | {"steps": steps}, tmp_path / "run")
        saved.append(read_checkpoint(tmp_path / "run"))

    def moved(before, after):
        paths = [path for path in before if path.startswith("['model']['params']")]
        return {path.split("'")[5] for path in paths if (before[path] != after[path]).any()}

    members = {f"member_{number}" for number in range(1, 6)}
    assert moved(*saved[:2]) == members | {"backbone", "bottleneck"}
    assert moved(*saved[1:]) == members


def test_extending_keeps_the_horizon(config, tmp_path):
    unida_jax.train(config, tmp_path / "run")
    run = unida_jax.train(config | {"steps": 80}, tmp_path / "run")
    assert (run.step, run.config.horizon) == (80, 60)
    with pytest.raises(UserError, match="already taken 80 steps"):
        unida_jax.train(config, tmp_path / "run")


def test_tensorboard_forgets_the_steps_that_a_crash_lost(tmp_path):
    for start, steps in ((0, (1, 2, 3)), (1, (2, 3, 4))):
        with contextlib.closing(Events(tmp_path, start)) as events:
            for step in steps:
                events.add_scalar("loss", start, step)
    found = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [(x.step, x.value) for x in found] == [(1, 0), (2, 1), (3, 1), (4, 1)]


def test_a_folder_is_never_mixed_or_overwritten(config, tmp_path):
    run = unida_jax.train(config, tmp_path / "run")
    with pytest.raises(UserError, match="seed: 0 there, 1 now"):
        unida_jax.train(config | {"seed": 1}, run.workdir)
    with (
        RunWriter(RunFolder(run.workdir)).claim(),
        pytest.raises(UserError, match="Another process"),
    ):
        unida_jax.train(config, run.workdir)
    write_shift(tmp_path, seed=1)
    with pytest.raises(UserError, match="target_content"):
        unida_jax.train(config, run.workdir)
    assert unida_jax.load(run.workdir).result == run.result

    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(UserError, match="not a run folder"):
        unida_jax.train(config, tmp_path)


def test_a_moved_run_predicts_without_its_data(config, tmp_path):
    run = unida_jax.train(config, tmp_path / "run")
    run.workdir.rename(tmp_path / "moved")
    for name in ("source", "target"):
        (tmp_path / f"{name}.npz").unlink()
    rows, moved = make_shift()[2], unida_jax.load(tmp_path / "moved")
    assert moved.predict(rows).csv_text() == run.predict(rows).csv_text()
    assert moved.predict(rows, threshold=-1).rejected.all()
    with pytest.raises(UserError, match="embeddings of width 32, but"):
        moved.predict(rows[:, :5])
