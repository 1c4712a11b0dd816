import json
import textwrap

import numpy as np
import pytest

from tests.miniatures import write_image
from unida_jax.errors import UserError

NAMES = ["mug", "bike", "pen"]


@pytest.fixture
def prepared(tmp_path, monkeypatch, load):
    """Prepares `toys/photos` from the folder `photos`, by the code that our message gives."""
    import tensorflow_datasets as tfds

    pytest.importorskip("array_record")
    # A builder with nothing on disk yet would otherwise look itself up in a cloud bucket.
    monkeypatch.setattr(tfds.core.DatasetInfo, "initialize_from_bucket", lambda self: None)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "elsewhere"))
    files = [write_image(tmp_path / "photos" / NAMES[n % 3] / f"{n}.png", n) for n in range(6)]

    class Toys(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="photos"),)

        def _info(self):
            features = {
                "picture": tfds.features.Image(),
                "y": tfds.features.ClassLabel(names=NAMES),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, manager):
            return {
                "train": self._generate_examples(files),
                "test": self._generate_examples(files[:2]),
            }

        def _generate_examples(self, files):
            yield from ((file.name, {"picture": file, "y": file.parent.name}) for file in files)

    with pytest.raises(UserError) as refusal:
        load("photos", "tfds:toys/photos")
    monkeypatch.setattr(tfds.core.load, "builder_cls", lambda name: Toys)
    exec(textwrap.dedent(str(refusal.value).partition("Python:\n")[2]))
    return tmp_path / "tensorflow_datasets/toys/photos/1.0.0"


def test_a_prepared_data_set_equals_its_folder(prepared, load, settled):
    for spec in ("tfds:toys", "tfds:toys/photos:1.0.0@train"):
        task = load(spec, "photos")
        assert task.classes == ("bike", "mug", "pen")
        ours, theirs = task.source.content_order, task.target.content_order
        np.testing.assert_array_equal(task.source_labels[ours], task.target_labels[theirs])
        for a, b in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(task.source.decode(a, 8)[0], task.target.decode(b, 8)[0])
    assert sorted(load("photos", "tfds:toys@test").target_labels) == [0, 1]


def test_messages(prepared, load, monkeypatch):
    for spec, message in {
        "tfds:toys@tset": "Choose from: train, test",
        "tfds:absent": r"(?s)extra `tensorflow`.*tfds.builder\('absent'",
        "tfds:huggingface:mnist": "Write tfds:NAME",
    }.items():
        with pytest.raises(UserError, match=message):
            load("photos", spec)
    info = prepared / "dataset_info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": "tfrecord"}))
    with pytest.raises(UserError, match="TFRecord"):
        load("photos", "tfds:toys")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UserError, match="needs the package array-record"):
        load("photos", "tfds:toys")
