import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.synthetic import write_shift
from unida_jax.cli import main
from unida_jax.data.readers import inputs
from unida_jax.experiments import train
from unida_jax.runs import planning

ROOT = Path(__file__).parents[1]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    fields = write_shift(folder, per_class=8) | {"method": "source_only", "steps": 3}
    (folder / "mine.py").write_text(f"def get_config():\n    return {fields!r}\n")
    main(["train", f"--config={folder / 'mine.py'}", f"--workdir={folder / 'run'}"])
    return folder / "run"


@pytest.mark.parametrize(
    ("flag", "choices"),
    [
        ("--config.data_dir=/no/such/folder", ["does not exist", "office31/", "visda/"]),
        ("--config.target=webcamm", ["webcamm", "amazon, dslr, webcam"]),
        ("--config.method=uann", ["uann", "source_only", "uniot"]),
        ("--config.method=uan+sll", ["sll", "ssl"]),
        ("--config.backbone=resnet51", ["resnet51", "resnet50", "dinov2_small"]),
        ("--config.stepz=3", ["stepz", "steps", "split.common"]),
        ("--config.steps=many", ["steps must be a whole number"]),
        ("--config.split.common=30", ["needs 56 classes", "general 10/10/11"]),
        ("--config=office32", ["office32", "officehome_extreme"]),
        ("--steps=3", ["--steps=3", "--config.NAME=VALUE"]),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(flag, choices, tmp_path, monkeypatch, capsys):
    for module, name in ((inputs, "download"), (planning, "load_backbone"), (train, "fit")):
        monkeypatch.setattr(module, name, lambda *_, name=name, **__: pytest.fail(f"Ran {name}."))
    message = refusal("train", "--config=office31_extreme", f"--workdir={tmp_path / 'run'}", flag)
    assert all(choice in message for choice in choices), message
    assert "\n" not in message and capsys.readouterr() == ("", "")
    assert not (tmp_path / "run").exists()


def test_a_mistake_ends_the_process_without_a_traceback():
    done = python("main.py", "--config=office31_extreme", "--config.stepz=1")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("unida: Unknown config field") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", [["--help"], ["adapt", "--help"], ["table", "{run}"]])
def test_help_and_tables_import_no_jax(arguments, run):
    done = python("-X", "importtime", "-m", "unida_jax", *(a.format(run=run) for a in arguments))
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and done.stdout
    assert "unida_jax.cli" in modules and not modules & {"jax", "flax", "matplotlib"}


def test_evaluate_repeats_the_result(run, capsys):
    main(["evaluate", str(run), "--json"])
    assert capsys.readouterr().out == (run / "result.json").read_text()
    main(["evaluate", str(run)])
    assert (
        f"{json.loads((run / 'result.json').read_text())['auroc']:.2f}" in capsys.readouterr().out
    )


def test_predict_repeats_the_predictions(run, tmp_path, capsys):
    command = ["predict", str(run), str(run.parent / "target.npz")]
    expected = (run / "predictions.csv").read_bytes()
    main([*command, f"--out={tmp_path / 'new' / 'labels.csv'}"])
    assert (tmp_path / "new" / "labels.csv").read_bytes() == expected
    main(command)
    assert capsys.readouterr().out == expected.decode()
    main([*command, "--threshold=-1"])
    assert capsys.readouterr().out.count(",unknown,") == 48


def test_predict_writes_through_a_link(run, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    main(["predict", str(run), str(run.parent / "target.npz"), f"--out={tmp_path / 'link.csv'}"])
    assert (tmp_path / "real.csv").read_text().startswith("path,")


def test_mistakes_about_a_run(run, tmp_path):
    target = run.parent / "target.npz"
    assert "not a run folder" in refusal("evaluate", tmp_path)
    assert "is a folder" in refusal("predict", run, target, f"--out={tmp_path}")
    assert "overwrite the input" in refusal("predict", run, target, f"--out={target}")
    assert "takes no config fields" in refusal("predict", run, target, "--config.seed=1")
