"""The default method and `zero_shot` where there are words: in a made-up space, and SigLIP's."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

import unida_jax
from tests.synthetic import write_shift
from unida_jax.cli import main
from unida_jax.methods.context import Words
from unida_jax.methods.default import wording
from unida_jax.training.vocabulary import as_words

AXES = np.eye(8, dtype=np.float32)
NOUNS = ("cat", "dog", "fox", "owl")


def pictures(*axes):
    """Images have a cosine of about 0.12 to their own word."""
    return 0.12 * AXES[list(axes)] + 0.99 * AXES[7]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("007.Back_Pack", "back pack"),
        ("backPack", "back pack"),
        ("T-shirt", "t-shirt"),
        ("自転車", "自転車"),
        ("caf\udce9s", "cafs"),
        ("12", ""),
        ("n01440764", ""),
        ("A", ""),
    ],
)
def test_a_name_is_read_as_words_unless_it_is_a_code(name, words):
    assert as_words(name) == words


@pytest.mark.parametrize(
    ("class_rows", "expected"),
    [(AXES[[0, 1]], [4, 5]), (AXES[[1, 0]], [0, 1]), (0 * AXES[:2], [0, 1])],
    ids=["right", "swapped", "numbers"],
)
def test_a_name_that_does_not_fit_its_images_gives_way_to_a_noun(class_rows, expected):
    found = wording.own_words(
        Words(NOUNS, AXES[:4], class_rows, AXES[6:7]), pictures(0, 1), np.arange(2)
    )
    assert found["own_words"].tolist() == expected
    assert found["rivals"][:, :4].tolist() == [[False, True, True, True], [True, False, True, True]]


def test_a_group_is_named_only_by_a_noun_that_fits_and_is_no_class():
    rows, groups = pictures(2, 2, 2, 1, 2, 3, 6, 6, 6, 0, 0, 0), np.repeat(np.arange(4), 3)
    names = wording.name_groups(Words(NOUNS, AXES[:4], AXES[[0, 5]], AXES[4:5]), rows, groups, 4)
    assert names == ["fox", "", "", ""]


def test_zero_shot_refuses_features_without_words(tmp_path):
    with pytest.raises(unida_jax.UserError, match="backbone=siglip2_base"):
        unida_jax.train(write_shift(tmp_path) | {"method": "zero_shot"})


def draw_shape(path, shape, number, filled):
    random = np.random.default_rng(number)
    image, colour = Image.new("RGB", (224, 224), "white"), tuple(random.integers(160, size=3))
    x, y, radius = *random.integers(100, 125, size=2), random.integers(65, 90)
    corners = {"circle": 60, "triangle": 3, "star": 10}[shape]
    angles = 2 * np.pi * np.arange(corners) / corners
    radii = radius * np.resize([1, 0.4 if shape == "star" else 1], corners)
    points = list(zip(x + radii * np.sin(angles), y - radii * np.cos(angles), strict=True))
    ImageDraw.Draw(image).polygon(points, colour if filled else None, colour, width=5)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Filled shapes as the source, and outlines of those and of a new one as the target."""
    folder = tmp_path_factory.mktemp("shapes")
    for number in range(8):
        for shape, name in {
            "circle": "round_shape",
            "triangle": "triangle",
            "star": "star",
        }.items():
            draw_shape(folder / "target" / name / f"{number}.png", shape, 10 + number, False)
            if shape != "star" and number < 4:
                draw_shape(folder / "source" / name / f"{number}.png", shape, number, True)
    return folder


@pytest.mark.slow
@pytest.mark.xdist_group("shapes")
def test_the_default_labels_doubts_names_and_rejects_what_is_no_picture(shapes, tmp_path, capsys):
    main(["adapt", str(shapes / "source"), str(shapes / "target"), f"--workdir={tmp_path}"])
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["h_score"] == 100
    assert result["suggested_names"] == {"0": "star"}
    assert not result["estimate_is_rough"]
    assert result["verdict"] in " ".join(capsys.readouterr().out.split())
    page = (tmp_path / "report.html").read_text("utf-8")
    assert result["verdict"] in page and ':"star"' in page
    with (tmp_path / "predictions.csv").open() as file:
        confidences = [float(row["confidence"]) for row in csv.DictReader(file)]
    assert result["estimated_accuracy"] == pytest.approx(100 * np.mean(confidences), abs=1e-3)

    noise = np.random.default_rng(0).integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
    flat = np.uint8([0, 128, 255])[:, None, None, None] + 0 * noise[:1]
    assert unida_jax.load(tmp_path).predict(np.concatenate([noise, flat])).rejected.all()


@pytest.mark.slow
@pytest.mark.xdist_group("shapes")
def test_zero_shot_goes_by_names_where_the_default_goes_by_images(shapes, tmp_path):
    fields = {"source": str(shapes / "source"), "target": str(shapes / "target")}
    result = unida_jax.train(unida_jax.get_config("adapt", method="zero_shot", **fields)).result
    assert result["closed_set_accuracy"] == 100 and result["auroc"] > 95

    def renamed(names, method):
        for old, new in zip(("round_shape", "triangle"), names, strict=True):
            shutil.copytree(shapes / "source" / old, tmp_path / method / new)
        config = fields | {"source": str(tmp_path / method), "method": method}
        return unida_jax.train(unida_jax.get_config("adapt", **config))

    swapped = renamed(("triangle", "round_shape"), "cluster_matching")
    assert set(swapped.predict(shapes / "target" / "triangle").prediction) == {"round_shape"}
    with pytest.raises(unida_jax.UserError, match="words, unlike 1"):
        renamed(("1", "triangle"), "zero_shot")
