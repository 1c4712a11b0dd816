import json
import re
import shutil

import numpy as np
import pytest

import unida_jax
from tests.inspection import SMALL_IMAGES, assert_same_checkpoint, read_checkpoint
from tests.models.test_backbones import write_weights
from tests.synthetic import write_shift
from unida_jax.cli import main
from unida_jax.errors import UserError
from unida_jax.experiments import grid, sweeps
from unida_jax.experiments.train import carry_out
from unida_jax.methods import uan
from unida_jax.models.backbones import BACKBONES


@pytest.fixture
def config(tmp_path):
    fields = write_shift(tmp_path, per_class=8)
    return fields | {"method": "source_only", "steps": 4, "batch_size": 8}


@pytest.fixture
def trained(monkeypatch):
    """Replaces training by a record of what would have been trained."""
    calls = []

    def record(plan, writer):
        calls.append((plan.description.config.fields, writer.folder.path))

    monkeypatch.setattr(sweeps, "carry_out", record)
    return calls


def test_a_sweep_skips_resumes_grows_and_survives_a_failure(config, tmp_path, monkeypatch, capsys):
    workdir, calls = tmp_path / "sweep", []

    def record(plan, writer):
        calls.append(writer.folder.path)
        return carry_out(plan, writer)

    monkeypatch.setattr(sweeps, "carry_out", record)
    with pytest.raises(UserError, match=r"1 of 2 runs failed:\n.*learning_rate=1e\+30.*not finite"):
        unida_jax.sweep(config, workdir, grid={"learning_rate": [1e30, 0.01]})
    failed, first = calls
    assert (failed / "error.txt").exists() and (first / "report.html").exists()

    # The same setting, now given another way.
    calls.clear()
    folders = unida_jax.sweep(config, workdir, seeds=[0, 1], learning_rate=0.01)
    assert folders[0] == first and calls == folders[1:]

    calls.clear()
    result = (first / "result.json").read_text()
    (first / "result.json").unlink()
    unida_jax.sweep(config, workdir, seeds=[0, 1], learning_rate=0.01)
    assert calls == [first] and (first / "result.json").read_text() == result

    scores = [json.loads((folder / "result.json").read_text())["auroc"] for folder in folders]
    main(["table", str(workdir), "--metric=auroc"])
    text = capsys.readouterr().out
    assert f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}" in text
    assert "(learning_rate=0.01)" in text and "Unfinished runs: 1." in text

    write_shift(tmp_path, per_class=8, seed=1)
    with pytest.raises(UserError, match="holds a different run"):
        unida_jax.sweep(config, workdir, learning_rate=0.01)


def test_shards_divide_the_runs_and_each_method(config, tmp_path, trained):
    axes = {"methods": ["uan", "ovanet", "dance"], "seeds": [0, 1, 2]}
    shares = [unida_jax.sweep(config, tmp_path, shard=(i, 3), **axes) for i in range(3)]
    assert len({folder for share in shares for folder in share}) == len(trained) == 9
    assert all(len({folder.parent for folder in share}) == 3 for share in shares)
    assert unida_jax.sweep(config, tmp_path, shard=(11, 12), **axes) == []


def test_a_field_that_a_method_lacks_repeats_no_run(config, tmp_path, trained):
    methods, axes = ["uan", "uan+ssl", "UAN"], {"weights.ssl": ["0.25", "1", "1.0"]}
    unida_jax.sweep(config, tmp_path, methods=methods, grid=axes)
    runs = [(fields["method"], fields.get("weights.ssl")) for fields, _ in trained]
    assert runs == [("uan", None), ("uan+ssl", 0.25), ("uan+ssl", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["uan", "uann"]}, "Unknown method 'uann'"),
        ({"seeds": [0, "one"]}, "seed must be a whole number"),
        ({"seeds": []}, "no values for seed"),
        ({"grid": {"step": [1]}}, "Unknown config field 'step'"),
        ({"grid": {"weights.sll": [1]}}, "sll"),
        ({"grid": {"batch_size": [8, 1]}}, "batch_size must be at least 2"),
        ({"grid": {"target": ["a"]}}, "--tasks"),
        ({"tasks": ["source.npz"]}, "SOURCE:TARGET"),
        ({"tasks": ["source.npz:target.npz", "source.npz:lost.npz"]}, "no file or folder 'lost"),
        ({"shard": (2, 2)}, "from 0 to 1"),
    ],
)
def test_mistakes_stop_it_before_any_run(config, tmp_path, trained, arguments, message):
    with pytest.raises(UserError, match=message):
        unida_jax.sweep(config, tmp_path / "sweep", data_dir=tmp_path, **arguments)
    assert not trained and not (tmp_path / "sweep").exists()


def test_damaged_data_fails_only_its_own_runs(config, tmp_path, trained):
    (tmp_path / "cut:short.npz").write_text("")
    tasks = ["source.npz:cut:short.npz", "source.npz:target.npz"]
    with pytest.raises(UserError, match=r"1 of 2 runs failed:\n.*not an \.npz archive"):
        unida_jax.sweep(config, tmp_path, tasks=tasks, data_dir=tmp_path)
    assert [fields["target"] for fields, _ in trained] == [config["target"]]


def test_default_tasks_are_the_benchmarks():
    config = unida_jax.get_config("office31_extreme", target="Webcam")
    assert len(grid.find_tasks(config, None, [])) == 6
    assert grid.find_tasks(config, None, ["target"]) == [("amazon", "webcam"), ("dslr", "webcam")]
    assert grid.find_tasks(config, ["DSLR:amazon"], []) == [("dslr", "amazon")]


def test_the_command_passes_its_flags_on(config, tmp_path, trained):
    flags = [f"--config.{name}={value}" for name, value in config.items()]
    (tmp_path / "mine.py").write_text("def get_config():\n    return {}\n")
    flags += [f"--config={tmp_path / 'mine.py'}", f"--workdir={tmp_path / 'sweep'}"]
    main(["sweep", *flags, "--seeds=3, 4", "--grid", "steps=5,6", "--shard=1/2"])
    assert [(fields["steps"], fields["seed"]) for fields, _ in trained] == [(5, 4), (6, 4)]


def test_a_value_equal_to_the_default_is_the_same_run_and_row(config, tmp_path):
    (plain,) = unida_jax.sweep(config, tmp_path / "sweep")
    written = (plain / "result.json").stat().st_mtime_ns
    axes = {"learning_rate": [0.01, 0.1], "weights.classification": [1], "horizon": [4]}
    folders = unida_jax.sweep(config, tmp_path / "sweep", grid=axes)
    assert folders[0] == plain and (plain / "result.json").stat().st_mtime_ns == written
    rows = re.findall(r"\| Source only \((.*?)\)", unida_jax.table(tmp_path / "sweep"))
    assert rows == ["learning_rate=0.01", "learning_rate=0.1"]


def test_a_changed_default_repeats_no_run(config, tmp_path, monkeypatch):
    before = unida_jax.sweep(config, tmp_path / "sweep")
    monkeypatch.setattr(uan, "recipe", lambda problem: unida_jax.Recipe(9, learning_rate=0.5))
    assert unida_jax.sweep(config, tmp_path / "sweep") == before


def test_a_missing_output_is_written_again_unless_the_checkpoints_are_gone_too(config, tmp_path):
    (run,) = unida_jax.sweep(config, tmp_path / "sweep")
    predictions = (run / "predictions.csv").read_text()
    (run / "predictions.csv").unlink()
    unida_jax.sweep(config, tmp_path / "sweep")
    assert (run / "predictions.csv").read_text() == predictions
    shutil.rmtree(run / "checkpoints")
    (run / "report.html").unlink()
    assert unida_jax.sweep(config, tmp_path / "sweep") == [run]


@pytest.mark.slow
def test_frozen_runs_share_their_backbone_and_still_stand_alone(tmp_path, quick_compilation):
    write_weights(tmp_path / "w.safetensors", BACKBONES["tiny"].architecture)
    config = SMALL_IMAGES | {"frozen": True, "pretrained": tmp_path / "w.safetensors"}
    config |= {"method": "ovanet+ssl", "steps": 4, "horizon": 4, "checkpoint_every": 3}
    runs = unida_jax.sweep(config, tmp_path / "sweep", seeds=[0, 1])
    assert len({file.stat().st_ino for file in tmp_path.glob("sweep/**/*.safetensors")}) == 1
    assert not any(name in path for path in read_checkpoint(runs[0]) for name in ("ssl", "optim"))

    copy = shutil.copytree(runs[0], tmp_path / "copy")
    shutil.rmtree(tmp_path / "sweep")
    assert unida_jax.load(copy).evaluate() == json.loads((copy / "result.json").read_text())
    for folder in (copy, tmp_path / "unbroken"):
        unida_jax.train(config | {"steps": 7}, folder)
    assert_same_checkpoint(copy, tmp_path / "unbroken")
