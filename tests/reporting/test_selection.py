"""`unida table --select`."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import unida_jax
from tests.scored_runs import cells, run_writer
from tests.synthetic import make_shift, write_shift
from unida_jax import files
from unida_jax.cli import main
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import COLUMNS


@pytest.fixture
def run(tmp_path):
    """A run with ten items in one order of strangeness. The consensus rejects five of them."""
    write = run_writer(tmp_path)

    def run(score, rejected, confidence=0.5, **fields):
        folder = write(score, items=10, **fields)
        rows = [(n, "unknown" if n < rejected else "a", "a", -n, confidence, "") for n in range(10)]
        files.write_csv(folder / "predictions.csv", files.csv_text([COLUMNS, *rows]))
        return folder

    return run


def labels(folder, **options):
    return [row[0] for row in cells(folder, **{"select": True} | options)[1:]]


def test_each_method_keeps_one_setting_and_the_table_says_how(run, tmp_path, capsys):
    run(40, 5, steps=1), run(90, 8, steps=2), run(60, 10, confidence=0.9, steps=3)
    run(70, 9, method="cmu", steps=1)
    assert cells(tmp_path, True, select=True, oracle=True)[1:] == [
        ["CMU (steps=1)", "**70.0**", "1"],
        ["UAN (steps=1)", "40.0", "1"],
        ["UAN (oracle, steps=2)", "90.0", "1"],
    ]
    main(["table", "--select", str(tmp_path)])
    text = capsys.readouterr().out
    assert "chosen without target labels" in text and "(validator: consensus)" in text
    assert (
        "UAN: the best of 3 settings is rated 100.0, and the next (steps=2) is rated 57.1" in text
    )
    assert "racle" not in text

    main(["table", str(tmp_path), "--validator=estimate", "--oracle", "--format=csv"])
    rows = [x for x in csv.DictReader(io.StringIO(capsys.readouterr().out)) if x["method"] == "uan"]
    assert [(row["mean"], row["chosen by"], row["oracle"]) for row in rows] == [
        ("60.0", "estimate", "False"),
        ("90.0", "oracle", "True"),
    ]


@pytest.mark.parametrize(("rule", "steps"), [("own", 1), ("relative", 2)])
def test_only_relative_thresholds_can_show_that_little_is_unknown(run, tmp_path, rule, steps):
    for number, rejected in enumerate((5, 1, 0), start=1):
        run(1, rejected, steps=number, threshold_rule=rule)
    (label,) = labels(tmp_path)
    assert f"steps={steps}" in label


def test_ratings_are_averaged_over_tasks_and_seeds(run, tmp_path):
    run(1, 5, steps=1), run(1, 6, steps=2)
    assert labels(tmp_path) == ["UAN (steps=1)"]
    run(1, 9, steps=1, seed=1), run(1, 6, steps=2, seed=1)
    assert labels(tmp_path) == ["UAN (steps=2)"]


def test_sorting_a_runs_predictions_changes_nothing(run, tmp_path):
    file = run(1, 5, steps=1) / "predictions.csv"
    run(1, 6, steps=2)
    before, (header, *rows) = unida_jax.table(tmp_path, select=True), file.read_text().splitlines()
    file.write_text("\n".join([header, *rows[::-1]]))
    assert unida_jax.table(tmp_path, select=True) == before


def test_a_setting_with_unfinished_runs_is_left_out(run, tmp_path):
    for steps, rejected in ((1, 5), (2, 6), (3, 7)):
        run(1, rejected, steps=steps), run(steps - 1 or None, rejected, steps=steps, seed=1)
    assert labels(tmp_path) == ["UAN (steps=2)"]
    assert "1 of 3 settings were left out" in unida_jax.table(tmp_path, select=True)


@pytest.mark.parametrize(
    "other",
    [
        {"facts": {"oracle": True}},
        {"result": {"answers": 2}},
        {"label_noise": 0.2},
        {"split": {"seed": 1}},
    ],
)
def test_another_protocol_is_no_rival(run, tmp_path, other):
    run(1, 5, **other), run(2, 8)
    assert len(labels(tmp_path)) == 2
    assert "No method has several settings" in unida_jax.table(tmp_path, select=True)


def test_the_referee_is_the_default_methods_run_on_the_same_task(run, tmp_path):
    run(1, 4, steps=1), run(1, 6, steps=2)
    run(1, 2, method="cluster_matching", target="webcam")
    with pytest.raises(UserError, match="needs a finished run of cluster_matching"):
        labels(tmp_path, select="refereed")
    for rejected, chosen in ((4, "UAN (steps=1)"), (6, "UAN (steps=2)")):
        folder = run(1, rejected, method="cluster_matching", seed=7)
        assert labels(tmp_path, select="refereed")[-1] == chosen
        shutil.rmtree(folder)


def test_a_target_with_no_unknown_item_gets_a_warning_and_the_same_choice(run, tmp_path, caplog):
    closed = {"h_score": None, "unknown_accuracy": None}
    run(1, 5, steps=1, result=closed), run(1, 0, steps=2, result=closed)
    assert (
        labels(tmp_path, select="all_known") == ["UAN (steps=2)"] and "expects" not in caplog.text
    )
    assert labels(tmp_path) == ["UAN (steps=1)"] and "--validator=all_known" in caplog.text


def test_mistakes(run, tmp_path):
    file = run(1, 5, steps=1) / "predictions.csv"
    run(1, 5, steps=2)
    with pytest.raises(UserError, match=r"validator 'best'.*consensus"):
        unida_jax.table(tmp_path, select="best")
    with pytest.raises(UserError, match="Add --select"):
        unida_jax.table(tmp_path, oracle=True)
    text = file.read_text()
    for damaged in ("", text[: text.index("7,")], text.replace("-3", "x"), text + "1,2"):
        file.write_text(damaged)
        with pytest.raises(UserError, match=r"predictions\.csv is missing or has been changed"):
            labels(tmp_path)


def test_runs_of_format_1_can_be_chosen_among(tmp_path):
    for name, rate in (("slow", 0.001), ("fast", 0.1)):
        stored = Path(__file__).parents[1] / "runs/version_1/uniot_run"
        file = shutil.copytree(stored, tmp_path / name) / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"learning_rate": rate}))
    assert labels(tmp_path) == ["UniOT (learning_rate=0.001)"]


@pytest.mark.slow
def test_a_real_sweep_gets_the_same_good_choice_without_its_labels(tmp_path):
    fields = write_shift(tmp_path) | {"method": "source_only", "steps": 200}
    np.savez(tmp_path / "bare.npz", features=make_shift()[2])
    grid = {"learning_rate": [1e-6, 1e-5, 0.002, 0.01]}
    unida_jax.sweep(fields, tmp_path / "scored", grid=grid)
    unida_jax.sweep(fields, tmp_path / "bare", grid=grid, target=str(tmp_path / "bare.npz"))
    chosen, best = cells(tmp_path / "scored", select=True, oracle=True)[1:]
    assert chosen[1] == best[1] and float(best[1]) > 60
    assert labels(tmp_path / "bare") == [chosen[0]]
    assert unida_jax.table(tmp_path / "bare", select=True).startswith("Share called unknown")


def test_a_tie_is_called_one(run, tmp_path):
    run(40, 5, steps=1), run(90, 8, steps=2)
    assert "a tie" not in unida_jax.table(tmp_path, select=True)
    run(60, 5, steps=3)
    assert "a tie" in unida_jax.table(tmp_path, select=True)
