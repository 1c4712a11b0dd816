"""No run is lost to its folder's name, to a passing error, or to another command's output."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.synthetic import write_shift
from unida_jax import UserError
from unida_jax.cli import main
from unida_jax.runs import checkpoints


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    fields = write_shift(tmp_path_factory.mktemp("shift"), per_class=8)
    return fields | {"method": "ovanet", "steps": 4, "checkpoint_every": 2}


@pytest.fixture(scope="module")
def original(config, tmp_path_factory):
    return unida_jax.train(config, tmp_path_factory.mktemp("original")).workdir


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
@pytest.mark.parametrize("name", ["Photos [2024] a*b?", "back\\slash", os.fsdecode(b"caf\xe9")])
def test_any_name_works(name, tmp_path):
    config = SMALL_IMAGES | {"method": "source_only", "frozen": True, "steps": 1}
    unida_jax.train(config, tmp_path / name / "run")
    run = unida_jax.train(config | {"steps": 2}, tmp_path / name / "run")
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208
    assert list(run.workdir.glob("tensorboard/*"))
    for folder in (run.workdir, shutil.copytree(run.workdir, tmp_path / "moved")):
        assert unida_jax.load(folder).evaluate() == run.result


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_an_address_is_refused_at_the_start(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "gs:// cannot" in refusal(command, "--config=quickstart", "--workdir=gs://bucket/run")
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_that_does_not_read_back_is_no_success(config, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints.ocp, "load_checkpointables", lambda *_: {"model": {}})
    with pytest.raises(UserError, match="Cannot write the checkpoint"):
        unida_jax.train(config, tmp_path)
    assert not (tmp_path / "result.json").exists() and not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", "unknown_groups.csv"])
def test_a_deleted_output_is_written_again(name, tmp_path):
    config = unida_jax.get_config("adapt", **write_shift(tmp_path))
    file = unida_jax.train(config, tmp_path / "run").workdir / name
    before = file.read_bytes()
    file.unlink()
    unida_jax.train(config, tmp_path / "run")
    assert file.read_bytes() == before


@pytest.mark.parametrize("verified", [True, False])
@pytest.mark.parametrize(
    ("module", "name", "error"),
    [
        (checkpoints, "file_digest", PermissionError(errno.EACCES, "Permission denied")),
        (checkpoints.ocp, "load_checkpointables", MemoryError("Out of memory")),
        (checkpoints.ocp, "load_checkpointables", OSError(errno.EIO, "Input/output error")),
    ],
)
def test_a_passing_error_is_not_damage(module, name, error, verified, config, run, monkeypatch):
    def fail(*_):
        raise error

    def hide(*_):  # TensorStore's way.
        raise ValueError("NOT_FOUND")

    if not verified:
        (run / "checkpoints/4/checksums.json").unlink()
    before = sorted(run.rglob("*"))
    monkeypatch.setattr(checkpoints.ocp, "load_checkpointables", hide)
    monkeypatch.setattr(module, name, fail)
    for attempt in (unida_jax.load, lambda run: unida_jax.train(config | {"steps": 6}, run)):
        with pytest.raises(UserError, match=f"Cannot read .*4: {error.args[-1]}. Nothing was"):
            attempt(run)
    assert sorted(run.rglob("*")) == before


def test_damaged_weights_are_named_and_written_again(tmp_path):
    config = SMALL_IMAGES | {"method": "source_only", "frozen": True, "steps": 1}
    result = unida_jax.train(config, tmp_path).result
    file = tmp_path / "checkpoints" / "backbone.safetensors"
    file.write_bytes(file.read_bytes()[:-1] + b"x")
    with pytest.raises(UserError, match=r"backbone\.safetensors is missing or damaged"):
        unida_jax.load(tmp_path)
    unida_jax.train(config, tmp_path)
    assert unida_jax.load(tmp_path).evaluate() == result


def test_unset_fields_keep_the_runs_values_and_say_so(config, tmp_path, caplog):
    own = {"seed": 3, "flip": False, "weights.open_entropy": 0.3, "learning_rate": 0.02}
    unida_jax.train(config | own, tmp_path)
    run = unida_jax.train({"steps": 6}, tmp_path)
    assert {name: run.config[name] for name in own} == own and run.step == 6
    assert "Keeping this run's" in caplog.text and "learning_rate=0.02" in caplog.text
    with pytest.raises(UserError, match="seed: 3 there, 0 now"):
        unida_jax.train({"seed": 0}, tmp_path)


def test_predict_replaces_only_predictions(config, run, original, tmp_path):
    (tmp_path / "notes.csv").write_text("path,label\n0,mine\n")
    (tmp_path / "checked.csv").write_text("path,prediction,closest_class,unknown_score,mine\n")
    os.link(config["target"], tmp_path / "hard.csv")
    (tmp_path / "soft.csv").symlink_to(run / "predictions.csv")
    precious = [tmp_path / name for name in ("notes.csv", "checked.csv", "hard.csv", "soft.csv")]
    precious += [Path(config["source"]), run / "config.json", original / "predictions.csv"]
    for out in precious:
        before = out.read_bytes()
        assert str(out) in refusal("predict", run, config["target"], f"--out={out}")
        assert out.read_bytes() == before
    assert "belongs to" in refusal("predict", run, config["target"], f"--out={run}/checkpoints/9")

    (run / "new.csv").touch()
    for _ in range(2):
        main(["predict", str(run), config["target"], f"--out={run / 'new.csv'}"])
    assert (run / "new.csv").read_text() == (run / "predictions.csv").read_text()
