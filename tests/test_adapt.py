"""`unida adapt` on awkward inputs: each works, or gets a message that names the cause."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.miniatures import write_image
from tests.synthetic import write_shift
from unida_jax.cli import main


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """A source of three classes and a flat target of the first two, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate(["cat", "dog", "éland"]):
        for number in range(6):
            write_image(tmp_path / "source" / name / f"{number}.png", label, number)
            if label < 2:
                write_image(tmp_path / "target" / f"{name}{number}.png", label, 10 + number)


def adapt(*flags, source="source", target="target"):
    main(["adapt", source, target, "--config.backbone=tiny", "--config.image_size=16", *flags])


def refusal(**domains):
    with pytest.raises(SystemExit) as stop:
        adapt(**domains)
    return stop.value.code


def predictions(tmp_path):
    run = tmp_path / "runs" / "source-target"
    assert "<svg" in (run / "report.html").read_text("utf-8")
    with (run / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_two_untidy_folders(tmp_path, capsys):
    (tmp_path / "source" / "forgotten").mkdir()
    (tmp_path / "source" / "cat" / "Thumbs.db").write_text("x")
    (tmp_path / "target" / "cut.jpg").write_text("x")
    message = refusal()
    assert "cut.jpg" in message and "--skip-unreadable" in message
    assert "hold no images: forgotten" in capsys.readouterr().err

    adapt("--skip-unreadable")
    rows = predictions(tmp_path)
    assert [row["closest_class"] for row in rows] == ["cat"] * 6 + ["dog"] * 6
    result = json.loads((tmp_path / "runs/source-target/result.json").read_text())
    assert result["skipped"] == ["target/cut.jpg"] and result["h_score"] is None

    shutil.rmtree(tmp_path / "source")
    capsys.readouterr()
    main(["predict", "runs/source-target", "target/dog0.png"])
    assert list(csv.DictReader(capsys.readouterr().out.splitlines())) == [rows[6]]


@pytest.mark.parametrize("domain", ["source", "target"])
def test_an_empty_folder(domain, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "No images in empty" in refusal(**{domain: "empty"})


def test_a_single_class(tmp_path):
    shutil.copytree(tmp_path / "source" / "cat", tmp_path / "one" / "cat")
    assert "one class, cat" in refusal(source="one")


def test_a_source_without_classes():
    assert "no class labels in target" in refusal(source="target")


def test_a_class_with_one_image(tmp_path):
    for number in range(1, 6):
        (tmp_path / "source" / "dog" / f"{number}.png").unlink()
    adapt()
    assert [row["closest_class"] for row in predictions(tmp_path)] == ["cat"] * 6 + ["dog"] * 6


def test_a_source_class_named_unknown(tmp_path):
    (tmp_path / "source" / "dog").rename(tmp_path / "source" / "Unknown")
    assert "class named 'Unknown'" in refusal()


def test_a_target_class_named_unknown_is_scored_as_such(tmp_path):
    write_image(tmp_path / "target" / "cat" / "a.png", 0, 99)
    write_image(tmp_path / "target" / "unknown" / "a.png", 7)
    adapt()
    result = json.loads((tmp_path / "runs/source-target/result.json").read_text())
    assert result["labelled_items"] == 2 and result["unknown_accuracy"] is not None


@pytest.mark.parametrize("size", [1, 3])
def test_a_target_of_a_few_images(size, tmp_path):
    for path in sorted((tmp_path / "target").iterdir())[size:]:
        path.unlink()
    adapt()
    assert [row["closest_class"] for row in predictions(tmp_path)] == ["cat"] * size


def test_embeddings(tmp_path):
    write_shift(tmp_path)
    main(["adapt", "source.npz", "target.npz"])
    assert [row["path"] for row in predictions(tmp_path)] == [str(row) for row in range(180)]
    assert json.loads((tmp_path / "runs/source-target/result.json").read_text())["h_score"] > 80


def test_embeddings_with_nan_or_unequal_widths(tmp_path):
    write_shift(tmp_path)
    rows = np.ones((4, 32))
    np.savez("narrow.npz", features=rows[:, :31])
    rows[2, 5] = np.nan
    np.savez("nan.npz", features=rows)
    assert "NaN or infinite values (as float32) in rows 2" in refusal(
        source="source.npz", target="nan.npz"
    )
    message = refusal(source="source.npz", target="narrow.npz")
    assert "width 32 in source.npz" in message and "width 31 in narrow.npz" in message
    assert "images in target" in refusal(source="source.npz")


def test_sorting_copies_and_stays_inside_its_folder(tmp_path):
    names = ["../../out", "/tmp/out", "..", "CON", "a" * 300, "a:b", "a?b", "unsure"]
    rows = [
        f"{path.name},{name}"
        for path, name in zip(sorted(Path("target").iterdir()), names, strict=False)
    ]
    Path("answers.csv").write_text("\n".join(rows))
    write_image(tmp_path / "target" / "more" / "dog5.png", 1, 77)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    adapt("--labels=answers.csv", "--sort-into=sorted")
    copies = set(tmp_path.rglob("*.png")) - before.keys()
    assert all(path.read_bytes() == content for path, content in before.items())
    assert all(path.is_relative_to(tmp_path / "sorted") for path in copies)
    originals = sorted(x for path, x in before.items() if path.is_relative_to(tmp_path / "target"))
    assert sorted(path.read_bytes() for path in copies) == originals
    assert {"_._.._out", "_CON", "a_b", "a_b (2)", "unsure (2)"} <= {x.parent.name for x in copies}
    for folder, words in (("sorted", "not an empty folder"), ("target/new", "lies inside")):
        with pytest.raises(SystemExit, match=words):
            main(["predict", "runs/source-target", "target", f"--sort-into={folder}"])
