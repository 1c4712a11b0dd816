import csv
import dataclasses
import io
import itertools
import json
import shutil

import pytest

import unida_jax
from unida_jax.config import chosen_fields
from unida_jax.data.benchmarks.catalogue import BENCHMARKS, UNOFFICIAL
from unida_jax.errors import UserError
from unida_jax.reporting.printed import printed_rows
from unida_jax.runs.description import DataContent
from unida_jax.runs.formats import FORMAT_VERSION

BASE = unida_jax.get_config("office31_general", method="uan")


@pytest.fixture
def run(tmp_path):
    """Writes the two files of a run that a table reads. A score of None leaves it unfinished."""
    numbers = itertools.count()

    def run(score, resolved=(), facts=(), result=(), **fields):
        requested = unida_jax.get_config(BASE, **fields)
        recipe = {"steps": requested.steps or 100, "horizon": requested.steps or 100}
        machine = {"precision": "float32", "image_size": 224, "batch_size": 36}
        description = requested.to_dict() | recipe | machine | dict(resolved)
        data = dict.fromkeys(field.name for field in dataclasses.fields(DataContent))
        description["run"] = {
            "format_version": FORMAT_VERSION,
            "departures": list(chosen_fields(requested)),
            "architecture": {"family": "resnet"},
            "pretrained": {
                "name": requested.backbone,
                "revision": "",
                "digest": requested.backbone,
            },
            "versions": {"unida_jax": "1"},
            "split": {"common": ["a"], "source_private": [], "target_private": ["b"]},
            "data": data | {"source_content": dict(facts).get("content", requested.source)},
            **{"classes": ["a"], "target_listing": "", "width": 2, "code": {}},
            **{"oracle": False, "notes": [], "levels": {}},
        } | dict(facts)
        folder = tmp_path / f"run{next(numbers)}"
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(description))
        if score is not None:
            scores = {"h_score": score, "known_accuracy": 70.0, "unknown_accuracy": 1.0}
            content = scores | {"labelled_items": 9, "step": description["steps"]} | dict(result)
            (folder / "result.json").write_text(json.dumps(content))
        return folder

    return run


def cells(folder, **options):
    text = unida_jax.table(folder, **{"printed": False, **options})
    lines = [line for line in text.splitlines() if line.startswith("| ") and "---" not in line]
    return [[cell.strip() for cell in line[2:-2].split(" | ")] for line in lines]


def test_mean_and_deviation_by_task(run, tmp_path):
    # The recipe gives the two tasks different lengths, which does not part them.
    for seed, (first, second) in enumerate([(80, 60), (82, 70), (84, 80)]):
        run(first, seed=seed, eval_every=seed)
        run(second, {"steps": 50, "horizon": 50}, seed=seed, target="webcam")
    assert cells(tmp_path) == [
        ["Method", "A→D", "A→W", "Mean", "Seeds"],
        ["uan", "82.0 ± 2.0", "70.0 ± 10.0", "76.0 ± 6.0", "3"],
    ]
    (row,) = csv.DictReader(io.StringIO(unida_jax.table(tmp_path, "csv", printed=False)))
    assert (row["mean"], row["amazon:webcam std"], row["amazon:dslr seeds"]) == (
        "76.0",
        "10.0",
        "3",
    )


@pytest.mark.parametrize(
    ("other", "label"),
    [
        ({"steps": 7}, "steps=7"),
        ({"weights": {"adversarial": 0.1}}, "weights.adversarial=0.1"),
        ({"split": {"seed": 1}}, "split.seed=1"),
        ({"backbone": "resnet18"}, "backbone=resnet18"),
        ({"resolved": {"precision": "bfloat16"}}, "precision=bfloat16"),
        ({"resolved": {"steps": 200}}, "steps=200"),
        ({"method": "uan", "facts": {"code": {"uan": "abc"}}}, "code.uan=abc"),
        ({"resolved": {"batch_size": 8}}, "batch_size=8"),
        ({"facts": {"content": "changed"}}, "data="),
        (
            {"facts": {"pretrained": {"name": "resnet50", "revision": "", "digest": "new"}}},
            "checksum=new",
        ),
        ({"facts": {"oracle": True}}, "oracle"),
    ],
)
def test_unlike_runs_are_never_averaged(run, tmp_path, other, label):
    run(10)
    run(30, seed=1, **other)
    labels = {score: method for method, score, _ in cells(tmp_path)[1:]}
    assert labels.keys() == {"10.0", "30.0"}
    assert label in labels["30.0"] and label != labels["10.0"]


def test_a_value_that_is_the_recipes_on_one_task_serves_both_rows(run, tmp_path):
    run(80), run(60, {"steps": 50, "horizon": 50}, target="webcam")
    run(70, target="webcam", steps=100)
    assert [row[:3] for row in cells(tmp_path)[1:]] == [
        ["uan", "80.0", "60.0"],
        ["uan (steps=100)", "80.0", "70.0"],
    ]


def test_an_incomplete_row_has_no_mean(run, tmp_path):
    run(80), run(60, target="webcam"), run(90, seed=1), run(None, seed=1, target="webcam")
    shutil.copytree(run(99, method="cmu"), tmp_path / "copy")
    assert cells(tmp_path)[1:] == [
        ["cmu", "99.0", "–", "–", "1"],
        ["uan", "85.0 ± 7.1", "60.0 (n=1)", "–", "2"],
    ]


def test_each_split_has_its_table_and_metric(run, tmp_path):
    run(80)
    partial = {"source_private": 21, "target_private": 0}
    run(0, result={"h_score": None, "unknown_accuracy": None}, split=partial)
    text = unida_jax.table(tmp_path)
    assert "H-score on Office-31, general split 10/10/11" in text
    _, second = text.split("Known accuracy on Office-31, split 10/21/0")
    assert "70.0" in second and "printed" not in second


def test_printed_rows_follow_ours_and_match_by_task(run, tmp_path):
    for target in ("amazon", "dslr"):
        run(50, source="webcam", target=target, method="nscl")
    header, ours, theirs, *_ = cells(tmp_path, printed=True)
    assert header[1:3] == ["W→A", "W→D"] and ours[0] == "nscl"
    assert theirs[:3] == ["NSCL (printed: NSCL paper, Table 1)", "83.4", "98.3"]
    assert float(theirs[3]) == pytest.approx(90.85, abs=0.051)
    assert "like for like" not in unida_jax.table(tmp_path)

    run(50, frozen=True, facts={"notes": [f"It is small, {UNOFFICIAL}"]})
    text = unida_jax.table(tmp_path)
    assert "not like for like" in text and "not the official copy" in text
    assert "printed" not in unida_jax.table(tmp_path, metric="known_accuracy")


@pytest.mark.parametrize("fields", [{"split": {"seed": 3}}, {"label_noise": 0.2}])
def test_another_protocol_gets_no_printed_rows(run, tmp_path, fields):
    run(50, **fields)
    assert "printed" not in unida_jax.table(tmp_path)


def test_printed_rows_cover_the_benchmarks_tasks():
    rows = [
        (b, row) for b in BENCHMARKS.values() for s in b.splits for row in printed_rows(b.name, s)
    ]
    assert len(rows) == 60
    assert all(row.scores.keys() == set(benchmark.tasks) for benchmark, row in rows)


def test_names_stay_text(run, tmp_path):
    run(50, benchmark=None, source="/a/=x|<b>&_50%", target="/b/{é}", method="source_only")
    markdown, latex, table = (unida_jax.table(tmp_path, f) for f in ("markdown", "latex", "csv"))
    assert r"=x\|\<b\>\&\_50%→{é}" in markdown and "| source_only " in markdown
    assert r"=x\textbar{}\textless{}b\textgreater{}\&\_50\%$\to$\{é\}" in latex
    assert r"source\_only" in latex
    assert "/a/=x|<b>&_50%:/b/{é}" in next(csv.reader(io.StringIO(table)))


def test_nothing_to_show(run, tmp_path, caplog):
    with pytest.raises(UserError, match="no runs in"):
        unida_jax.table(tmp_path / "missing")
    (run(None) / "result.json").write_text("{")
    for name in ("config.json", "metrics.jsonl"):
        (tmp_path / "cut" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "cut" / name).write_text("{")
    with pytest.raises(UserError, match="has finished yet"):
        unida_jax.table(tmp_path)
    assert "cut is not a run folder" in caplog.text
    run(0, result={"labelled_items": 0})
    with pytest.raises(UserError, match="labelled target"):
        unida_jax.table(tmp_path)
    with pytest.raises(UserError, match=r"metric 'h'.*h_score"):
        unida_jax.table(tmp_path, metric="h")
