"""The ONNX file against the run that it came from."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import unida_jax
from tests import processes, variants
from tests.miniatures import write_image
from tests.models import layouts
from tests.synthetic import make_shift, write_shift
from unida_jax import UserError
from unida_jax.cli import main
from unida_jax.runs.export import writing

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("export")]
MODELS = json.loads(layouts.STORED.read_text())


def agree(run, path, items):
    session = onnxruntime.InferenceSession(path)
    name = "images" if items.ndim == 4 else "features"
    labels, confidence, scores = session.run(None, {name: items})
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    own, slack = run.predict(items), 0.03 if name == "images" else 1e-3
    assert np.array([*classes, "unknown"])[labels].tolist() == own.prediction.tolist()
    np.testing.assert_allclose(confidence, own.confidence, atol=slack)
    np.testing.assert_allclose(scores, own.unknown_score, atol=slack)
    return labels


@pytest.mark.parametrize("variant", variants.METHODS)
def test_every_method_on_embeddings_with_answers(variant, tmp_path, quick_compilation):
    config = write_shift(tmp_path, per_class=10) | variant | {"steps": 4, "batch_size": 8}
    run = unida_jax.train(config, labels={40: "okapi", 41: "okapi", 0: "f", 10: "unknown"})
    assert run.export(tmp_path / "m.onnx") == (60, 60)
    labels = agree(run, tmp_path / "m.onnx", make_shift(per_class=10)[2])
    assert labels[[40, 0, 10]].tolist() == [6, 5, -1]


@pytest.mark.parametrize(
    "fields",
    [
        {"backbone": "tiny", "image_size": 16, "frozen": False, "method": "ovanet", "steps": 2},
        *({"backbone": name} for name in ("ResNetModel", "CLIPModel", "Dinov2WithRegistersModel")),
        *({"backbone": name} for name in ("SiglipVisionModel", "ConvNextForImageClassification")),
    ],
    ids=lambda fields: fields["backbone"],
)
def test_images_of_any_size(fields, tmp_path, monkeypatch, capfd, quick_compilation):
    monkeypatch.chdir(tmp_path)
    if fields["backbone"] in MODELS:
        layouts.write_model(tmp_path / fields["backbone"], MODELS[fields["backbone"]])
    for n in range(18):
        write_image(tmp_path / "s" / "ab"[n % 2] / f"{n}.png", n % 2, n)
        write_image(tmp_path / "t" / f"{n}.png", n % 3, 50 + n, (90, 57))
    unida_jax.adapt("s", "t", "run", batch_size=4, precision="float32", **fields)
    main(["export", "run", "--out=out/model.onnx"])
    images = np.stack([Image.open(path) for path in sorted((tmp_path / "t").iterdir())])
    agree(unida_jax.load("run"), "out/model.onnx", images)
    assert "onnxruntime" not in capfd.readouterr().err


def test_a_run_of_format_1_without_its_data(tmp_path, caplog):
    stored = processes.ROOT / "tests/runs/version_1"
    run = unida_jax.load(shutil.copytree(stored / "cluster_matching_run", tmp_path / "run"))
    run.export(tmp_path / "m.onnx")
    assert "made-up items" in caplog.text
    agree(run, tmp_path / "m.onnx", np.float32(np.load(stored / "target.npz")["features"]))


def test_nothing_wrong_is_written_and_nothing_else_replaced(tmp_path, monkeypatch):
    run = unida_jax.adapt(**write_shift(tmp_path, width=2100, per_class=6))
    (path := tmp_path / "m.onnx").write_text("someone's model")
    with pytest.raises(UserError, match="not an export of ours"):
        run.export(path)
    path.unlink()
    assert run.export(path) == run.export(path) == (36, 36)

    function, inputs = writing.serving_function(run)
    monkeypatch.setattr(
        writing, "serving_function", lambda _: (lambda x: function(x[::-1]), inputs)
    )
    with pytest.raises(UserError, match="differs from the run"):
        run.export(tmp_path / "wrong.onnx")
    assert not (tmp_path / "wrong.onnx").exists()
