"""The accuracy suite and the fit of the default's weights, on a miniature of the data."""

import numpy as np
import pytest

from benchmarks import accuracy, answers, calibrate, candidates, frozen, selection
from benchmarks.suite import KINDS, ROWS, UNRELATED, Suite
from tests.miniatures import write_image
from unida_jax.evaluation.validators import VALIDATORS
from unida_jax.methods.default import calibration

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    for first, domain in ((0, "aid"), (10, "ucm")):
        for label, number in np.ndindex(14, 4):
            path = folder / "aerial" / domain / f"scene{label}" / f"{number}.png"
            write_image(path, label, first + number)
    return folder


def test_each_case_has_its_row_s_class_counts(data_dir):
    cases = list(Suite(data_dir, [1], ["aerial"], each=3).cases())
    expected = dict(zip(KINDS, ROWS["aerial"].counts, strict=True)) | {UNRELATED: (0, 9, 5)}
    assert {case.kind for case in cases} == expected.keys()
    for case in cases:
        task = case.task()
        roles = task.split.common, task.split.source_private, task.split.target_private
        assert tuple(map(len, roles)) == expected[case.kind]
        assert len(task.source) == 3 * len(task.classes)
    assert len({case.task().classes for case in cases if case.kind == "general"}) == 6


@pytest.mark.slow
def test_the_command_prints_a_line_for_each_row(data_dir, capsys):
    sizes = ["--rows=aerial", "--pairs=1", "--seeds=1", "--backbone=tiny", "--set=image_size=16"]
    accuracy.main([str(data_dir), *sizes, "--names=numbers"])
    row = next(line for line in capsys.readouterr().out.splitlines() if "aerial" in line)
    figures = [float(cell) for cell in row.split("|")[2:-1]]
    assert figures[5] == pytest.approx(np.mean(figures[:5]), abs=0.1)
    assert figures[4] > 30


@pytest.mark.slow
def test_the_shipped_weights_have_the_quantities_that_the_fit_gives(data_dir):
    design = calibrate.DESIGNS["embeddings"]
    cases = Suite(data_dir, [1], ["aerial"], pairs=1, awkward=True).cases()
    weights = calibrate.fit_weights(design, [calibrate.look(x, "tiny", False) for x in cases])
    shipped = calibration.shipped_weights(has_words=False)
    assert {n: list(x) for n, x in weights.items()} == {n: list(x) for n, x in shipped.items()}
    assert weights["known"]["standing"] > 0


@pytest.mark.slow
def test_answers_remove_errors(data_dir, capsys, monkeypatch):
    monkeypatch.setattr(answers, "COUNTS", (30, 100))
    answers.main([str(data_dir), "--rows=aerial", "--pairs=1", "--seeds=1", "--backbone=tiny"])
    row = next(line for line in capsys.readouterr().out.splitlines() if "100 random" in line)
    assert float(row.split("|")[2]) == 100


def test_a_validator_loses_what_its_pick_is_below_the_best():
    def grid(kind, scores, ratings):
        settings = dict(zip("ab", scores, strict=True))
        return selection.Grid("row", kind, "uan", settings, dict.fromkeys(VALIDATORS, ratings))

    text = selection.report([grid("general", (80, 70), (9, 1)), grid("closed", (60, 66), (2, 1))])
    row = next(line for line in text.splitlines() if "consensus" in line)
    assert [float(cell) for cell in row.split("|")[2:-1]] == [0, 6, 3, 3, 6, 0, 0]
    assert "closed: a scores 60.0, and the best 66.0" in text


@pytest.mark.slow
def test_the_comparison_of_validators_resumes(data_dir, tmp_path, capsys, monkeypatch):
    sizes = ["--rows=aerial", "--kinds=general", "--methods=source_only", "--steps=20"]
    command = [str(data_dir), str(tmp_path), *sizes, "--backbones=tiny"]
    selection.main(command)
    first = capsys.readouterr().out
    assert all(f"| {name} " in first for name in VALIDATORS)
    monkeypatch.setattr(candidates, "fit", lambda plan: pytest.fail("It trained again."))
    selection.main(command)
    assert capsys.readouterr().out == first


@pytest.mark.slow
def test_the_scores_of_frozen_recipes_resume(data_dir, tmp_path, capsys, monkeypatch):
    sizes = ["--rows=aerial", "--seeds=1", "--methods=source_only", "--set=steps=20"]
    command = [str(data_dir), str(tmp_path), *sizes, "--backbones=tiny"]
    frozen.main([*command, "--kinds", "general", UNRELATED])
    first = capsys.readouterr().out
    assert first.count("| source_only ") == 2 and " tiny " in first
    monkeypatch.setattr(frozen, "fit", lambda plan: pytest.fail("It trained again."))
    frozen.main([*command, "--kinds", "general", UNRELATED])
    assert capsys.readouterr().out == first
