import base64
import csv
import dataclasses
import io
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.miniatures import write_image
from unida_jax.data.splits import Split
from unida_jax.data.task import load_task, task_from_arrays
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.verdict import judge
from unida_jax.reporting import charts
from unida_jax.reporting.feature_map import tsne
from unida_jax.reporting.galleries import seem_absent
from unida_jax.reporting.page import render_report

ODD_NAMES = ['<b title="x">&amp;', "=1+1", "{{ 7 * 7 }}", "café 猫"]


class Page(HTMLParser):
    """The tags of a page, and its text by section."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.text, self.section = html, [], {}, "top"
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.section = dict(attrs).get("id", self.section)
        self.tags.append((self.section, tag, dict(attrs)))

    def handle_data(self, data):
        self.text[self.section] = " ".join(f"{self.text.get(self.section, '')} {data}".split())

    def find(self, section, tag):
        return [attrs for *place, attrs in self.tags if place == [section, tag]]


def render(task, closest, scores, group=None, history=(), threshold=0.5, oracle=False, names=()):
    arrays = np.array(closest), np.array(scores, np.float32)
    chances = np.stack([1 - arrays[1].clip(0, 1), arrays[1].clip(0, 1)], axis=1)
    predictions = Predictions(
        task.target.paths, task.classes, *arrays, threshold, chances, None, group, names
    )
    labels = task.target_labels
    result = predictions.scores(labels) | judge(predictions, False, ())
    result |= {
        "rejected": 100 * predictions.rejected.mean(),
        "threshold": threshold,
        "items": len(predictions),
        "labelled_items": 0 if labels is None else (labels >= 0).sum(),
        "method": "uan",
        "oracle": oracle,
        "step": len(history),
    }
    generator = np.random.default_rng(0)
    embedded = []

    def embed_source(rows):
        embedded.extend(rows)
        return generator.normal(size=(len(rows), 4))

    html = render_report(
        description=SimpleNamespace(
            config=SimpleNamespace(fields={"frozen": True, "backbone": "tiny"}),
            versions={"jax": "1"},
        ),
        result=result,
        history=history,
        task=task,
        predictions=predictions,
        features=generator.normal(size=(len(predictions), 4)),
        embed_source=embed_source,
    )
    assert len(embedded) <= 320
    return Page(html)


def embeddings(classes, source, target):
    return task_from_arrays(np.ones((source, 4)), np.arange(source) % classes, np.ones((target, 4)))


@pytest.fixture
def odd_task(tmp_path):
    for domain, names in (("source", ODD_NAMES), ("target", [*ODD_NAMES[:3], "other"])):
        for label, name in enumerate(names):
            for number in range(2):
                path = tmp_path / domain / name / f'"><i {number}.png'
                write_image(path, label, number + len(domain), size=(32, 16))
    (tmp_path / "target" / "other" / "<u>broken.jpg").write_text("no image")
    (tmp_path / "target" / "notes.<s>").write_text("")
    names = {"source": "source", "target": "target"}
    return load_task(
        **names, benchmark=None, data_dir=tmp_path, split=Split(), skip_unreadable=True
    )


def test_names_stay_text_and_the_page_loads_nothing(odd_task):
    labels = odd_task.target_labels
    page = render(odd_task, labels % 4, labels == 4, group=np.arange(8) % 2)

    for name in ODD_NAMES[:3]:
        assert name in page.text["classes"]
    assert "café 猫" in page.text["absent"]
    assert "<u>broken.jpg" in page.text["notes"] and ".<s>" in page.text["notes"]
    assert not {"u", "s", "script", "link"} & {tag for _, tag, _ in page.tags}
    assert not page.find("classes", "b") and not page.find("classes", "i")
    titles = {figure["title"] for figure in page.find("unknown", "figure")}
    assert titles == {path for path in odd_task.target.paths if "/other/" in path}
    assert "Group 0" in page.text["unknown"] and "Group 1" in page.text["unknown"]
    addresses = [attrs[key] for *_, attrs in page.tags for key in ("src", "href") if key in attrs]
    assert all(address.startswith(("data:image/jpeg", "#")) for address in addresses)

    jpeg = base64.b64decode(page.find("classes", "img")[0]["src"].partition(",")[2])
    assert Image.open(io.BytesIO(jpeg)).size == (96, 48)
    assert "H-score 100.0" in page.text["scores"]


def test_errors_and_oracles_are_marked(odd_task):
    page = render(odd_task, [0] * 8, [0] * 8, oracle=True)
    wrong = [figure for figure in page.find("classes", "figure") if figure.get("class") == "wrong"]
    assert len(wrong) == 6
    assert "0, but 2 labelled" in page.text["absent"]
    assert "Oracle run" in page.text["notes"]


def test_an_image_that_has_gone_costs_only_the_thumbnails(odd_task, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("UNIDA_CACHE_DIR", str(tmp_path / "cache"))
    next((tmp_path / "target" / "=1+1").iterdir()).unlink()
    page = render(odd_task, [0] * 8, [1] * 8)
    assert not page.find("unknown", "img")
    assert "can no longer be read" in caplog.text


def test_csv_keeps_formulas_as_text_and_marks_its_encoding(tmp_path):
    def written(classes):
        arrays = np.arange(len(classes)), np.zeros(len(classes)), 0.5, np.ones((len(classes), 2))
        Predictions(["@a.jpg"] * len(classes), classes, *arrays).write_csv(tmp_path / "p.csv")
        return (tmp_path / "p.csv").read_bytes()

    assert written(["a", "b"]).startswith(b"path,")
    content = written(ODD_NAMES)
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["prediction"] for row in rows] == [ODD_NAMES[0], "'=1+1", *ODD_NAMES[2:]]
    assert rows[0]["path"] == "'@a.jpg"


@pytest.mark.parametrize(("size", "threshold"), [(1, 0.5), (3, 0.2), (3, 1e30), (3, -1e30)])
def test_a_tiny_unlabelled_target_without_steps(size, threshold):
    page = render(embeddings(2, 2, size), [1] * size, [0.2] * size, threshold=threshold)
    assert "scores" not in page.text and "training" not in page.text
    assert "unlabelled" in page.text["notes"] and "too small to tell" in page.text["absent"]
    assert "nan" not in page.html.partition("</style>")[2] and "<img" not in page.html


def test_size_is_bounded():
    task = embeddings(1000, 20_000, 20_000)
    task = dataclasses.replace(task, skipped=tuple(map(str, range(5000))))
    generator = np.random.default_rng(0)
    history = [{"step": step, "loss": 1 / step} for step in range(1, 20_001)]
    rows = np.arange(20_000)
    page = render(task, rows % 1000, generator.random(20_000), rows % 500, history)
    assert len(page.html) < 400_000
    assert "600 smaller classes" in page.text["classes"]
    assert "460 smaller groups" in page.text["unknown"]


def test_absent_classes():
    assert seem_absent(np.array([30, 28, 35, 2, 0, 12])).tolist() == [0, 0, 0, 1, 1, 0]
    assert not seem_absent(np.array([1000] + [50] * 9)).any()
    assert seem_absent(np.zeros(3, int)).all()


def test_no_bar_of_the_histogram_straddles_the_threshold():
    scores = np.append(np.random.default_rng(0).normal(size=500), 0.3)
    chart = charts.histogram(scores, 0.3, {"all": np.ones(501, bool)})
    left = [bar for bar in chart.bars if bar.x + bar.width < chart.threshold]
    right = [bar for bar in chart.bars if bar.x >= chart.threshold]
    assert sum(bar.count for bar in left) == (scores <= 0.3).sum()
    assert sum(bar.count for bar in right) == (scores > 0.3).sum()


def test_curves_follow_terms_that_come_and_go():
    rows = [
        {"step": 1, "first": 4.0, "loss": 2.0, "spread": np.nan},
        {"step": 2, "second": 3.0, "loss": 1.0},
    ]
    curves = charts.curves(rows)
    assert [(curve.name, curve.last) for curve in curves] == [
        ("loss", 1),
        ("first", 4),
        ("second", 3),
    ]
    (x1, y1), (x2, y2) = curves[0].points
    assert (x1, x2) == (50, 100) and y1 < y2


def test_the_map_keeps_clusters_apart():
    generator = np.random.default_rng(0)
    labels = np.arange(400) % 25
    points = tsne(generator.normal(size=(25, 64))[labels] + generator.normal(size=(400, 64)))
    distances = np.square(points[:, None] - points).sum(axis=2) + 1e9 * np.eye(400)
    assert (labels[distances.argmin(axis=1)] == labels).mean() > 0.97
    assert np.isfinite(tsne(np.zeros((50, 1)))).all()
