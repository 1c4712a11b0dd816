"""Each notebook, top to bottom, in a kernel of its own."""

import json
import re

import nbclient
import nbformat
import numpy as np
import pytest

import unida_jax
from tests.processes import ROOT

LOSSES = ROOT / "notebooks" / "losses.ipynb"
OTHERS = sorted(set(ROOT.glob("notebooks/*.ipynb")) - {LOSSES})


def assert_it_runs_learns_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells = [cell for cell in notebook.cells if "%pip" not in cell.source]
    done = nbclient.execute(notebook, cwd=tmp_path, kernel_name="python3")
    outputs = [output for cell in done.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    # Only tqdm may warn, that this kernel has no widgets.
    texts = [output.get("text", "") for output in outputs]
    assert not [text for text in texts if "Warning" in text.replace("TqdmWarning", "")]

    results = [json.loads(file.read_text()) for file in tmp_path.rglob("result.json")]
    # A run whose target has no labels can only estimate its accuracy.
    scores = [
        result["closed_set_accuracy" if result["labelled_items"] else "estimated_accuracy"]
        for result in results
    ]
    assert scores and min(scores) > 40


@pytest.mark.slow
@pytest.mark.parametrize("path", OTHERS, ids=lambda path: path.stem)
def test_it_runs_learns_and_draws(path, tmp_path, monkeypatch):
    assert_it_runs_learns_and_draws(path, tmp_path, monkeypatch)


@pytest.mark.slow
def test_the_losses_notebook_runs_and_its_quick_start_clearly_learns(tmp_path, monkeypatch):
    assert_it_runs_learns_and_draws(LOSSES, tmp_path, monkeypatch)
    run = unida_jax.load(tmp_path / "runs" / "quickstart")
    # Guessing among the eight source classes and "unknown" gives 11% on each side.
    assert min(run.result["known_accuracy"], run.result["unknown_accuracy"]) > 45
    losses = [row["classification"] for row in run.history]
    assert np.mean(losses[-50:]) < np.mean(losses[:10]) / 5


@pytest.mark.parametrize("page", ["tutorial-own-images.md", "tutorial-research.md"])
def test_a_tutorials_notebook_takes_its_steps(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    (name,) = re.findall(r"notebooks/\w+\.ipynb", text)
    cells = nbformat.read(ROOT / name, as_version=4).cells
    taken = re.findall(r"^## (.*)", "\n".join(cell.source for cell in cells), re.M)
    *steps, _ = re.findall(r"^## (.*)", text, re.M)
    assert steps and taken[: len(steps)] == steps
