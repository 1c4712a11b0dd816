import os
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from tests.miniatures import write_image
from unida_jax.data.readers import checking
from unida_jax.data.splits import ClassSplit, Split
from unida_jax.data.task import load_inputs, task_from_arrays
from unida_jax.errors import UserError


def test_class_folders(load, folder):
    task = load(folder("s", ["mug", "Bike", "pen"], 1), folder("t", ["mug", "unknown", "zebra"], 1))
    assert task.classes == ("Bike", "mug", "pen")
    assert task.source_labels.tolist() == [0, 1, 2]
    assert task.target_labels.tolist() == [1, 3, 3]
    assert task.split == ClassSplit(("mug",), ("Bike", "pen"), ("unknown", "zebra"))


@pytest.mark.parametrize("places", [[""], ["2024/01", "2024/02", "2025"]])
def test_other_targets_are_not_scored(places, load, folder):
    task = load(folder("s", ["cat", "dog"]), folder("t", places, 3))
    assert (len(task.target), task.target_labels) == (3 * len(places), None)


def test_loose_and_nested_images(load, folder):
    source = folder("s", ["images/cat/indoor", "images/dog"], 1)
    task = load(source, folder("t", ["", "cat/monday"], 1))
    assert (task.classes, task.target_labels.tolist()) == (("cat", "dog"), [-1, 0])
    assert load(source, folder("u", ["dog/a", "dog/b"], 1)).target_labels.tolist() == [1, 1]


def test_spellings_of_a_class_match(load, folder):
    source = folder("s", ["back_pack", "caf\u00e9", "grade B", "mug"], 1)
    task = load(source, folder("t", ["Mug", "backpack", "cafe\u0301", "grade B-", "mugs"], 1))
    assert task.target_labels.tolist() == [3, 0, 1, 4, 4]
    assert any("backpack as back_pack" in note for note in task.notes)


def test_a_near_miss_is_pointed_out(load, folder):
    task = load(folder("s", ["bottle", "mug"]), folder("t", ["bottles", "mug"]))
    assert any("bottles (like bottle)" in note for note in task.notes)


def test_clutter_is_neither_image_nor_class(load, folder):
    source = folder("s", ["cat", "dog", ".ipynb_checkpoints", "__MACOSX/cat"], 1)
    for name in (".DS_Store", "cat/._0.png", "cat/Thumbs.db", "dog/notes.txt"):
        (source / name).write_text("clutter")
    write_image(source / "dog" / "x.png", 1, 98).rename(source / "dog" / "no extension")
    write_image(source / "dog" / "ça va.JPG", 1, 99)
    (source / "cat" / "loop").symlink_to(source)
    task = load(source, source)
    assert (task.classes, task.source_labels.tolist()) == (("cat", "dog"), [0, 1, 1, 1])


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ([], "No images in"),
        ([""], "no class labels"),
        (["cat"], "one class, cat"),
        (["cat", "Unknown"], "class named 'Unknown'"),
        (["back_pack", "backpack"], "differ only in case or separators"),
        (["train/cat", "train/dog", "test/cat"], "not classes"),
    ],
)
def test_unusable_sources(classes, message, load, folder):
    source = folder("s", classes)
    source.mkdir(exist_ok=True)
    with pytest.raises(UserError, match=message):
        load(source, folder("t", [""]))


def test_counts_on_own_data(load, folder):
    source, target = folder("s", "abcde", 1), folder("t", "bcdez", 1)
    task = load(source, target, split=Split(2, 2, 2))
    assert task.split == ClassSplit(("b", "c"), ("a", "d"), ("z", "e"))
    assert task.target_labels.tolist() == [0, 1, 4, 4]
    with pytest.raises(UserError, match="4 classes are in both"):
        load(source, target, split=Split(5, 0, 0))
    unlabelled = load(source, folder("u", [""], 3), split=Split(2, 1, 7))
    assert (unlabelled.classes, len(unlabelled.target)) == (("a", "b", "c"), 3)


def test_unreadable_files_are_all_named_or_skipped(load, folder, settled):
    source, target = folder("s", ["cat", "dog"]), folder("t", ["cat", "dog"])
    cut = write_image(source / "cat" / "cut.jpg", size=(200, 200))
    cut.write_bytes(cut.read_bytes()[:-500])
    (target / "cat" / "empty.png").touch()
    (target / "dog" / "gone.png").symlink_to("nowhere")
    for _ in range(2):
        with pytest.raises(UserError, match=r"(?s)cut.jpg.*empty.png.*gone.png.*skip_unreadable"):
            load(source, target)
    task = load(source, target, skip_unreadable=True)
    assert len(task.skipped) == 3
    assert task.source_labels.tolist() == task.target_labels.tolist() == [0, 0, 1, 1]
    last = np.asarray(Image.open(task.target.paths[3]))
    np.testing.assert_array_equal(task.target.decode(3, 16)[0], last)


def test_a_second_start_opens_only_changed_files(load, folder, settled, monkeypatch):
    source = folder("s", ["cat", "dog"])
    changed = write_image(source / "cat" / "x.bmp", 0, 98)
    first = load(source, source)
    decoded = []
    monkeypatch.setattr(checking, "inspect_image", lambda x: decoded.append(x) or (0, 0, 0))
    assert load(source, source).source.fingerprint == first.source.fingerprint
    assert not decoded

    before = changed.stat()
    time.sleep(0.02)
    write_image(changed, seed=99)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load(source, source).source.fingerprint != first.source.fingerprint
    assert decoded == [changed.read_bytes()]
    with pytest.raises(UserError, match="changed while it was in use"):
        first.source.decode(2, 8)


def test_embeddings(load, npz):
    task = load(npz("s.npz", labels=[10, 2, 2, 7]), npz("t.npz", labels=[2.0, 5, np.nan, 10]))
    assert task.classes == ("2", "7", "10")
    assert task.target_labels.tolist() == [0, 3, -1, 2]
    assert (task.target.paths[3], task.target.features.dtype) == ("3", np.float32)
    named = load(npz("s.npz", labels=[b"a", b"b", b"a", b"b"]), npz("t.npz"))
    assert (named.classes, named.target_labels) == (("a", "b"), None)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": [[0, 0, 0], [0, np.nan, 0]]}, "NaN .* rows 1"),
        ({"features": [[0, 1e300, 0]]}, "infinite"),
        ({"width": 5}, "width 3.*width 5"),
        ({"features": np.zeros(3)}, r"\[n, d\]"),
        ({"rows": 0}, "at least one row"),
        ({"features": [["a", "b", "c"]]}, "real numbers"),
        ({"labels": [0, 1]}, "4 embeddings"),
        ({"labels": np.array(list("abab"), object)}, "pickled"),
    ],
)
def test_unusable_embeddings(arrays, message, load, npz):
    with pytest.raises(UserError, match=message):
        load(npz("s.npz", labels=[0, 1, 0, 1]), npz("t.npz", **arrays))


def test_other_files_in_place_of_embeddings(tmp_path, load, npz, folder):
    source = npz("s.npz", labels=[0, 1, 0, 1])
    (tmp_path / "text.npz").write_text("text")
    np.savez(tmp_path / "keys.npz", x=np.zeros((2, 3)))
    cases = {"text.npz": "not an .npz", "keys.npz": "only: x", folder("t", [""]): "images for both"}
    for target, message in cases.items():
        with pytest.raises(UserError, match=message):
            load(source, target)


def test_task_from_arrays_takes_labels_literally():
    task = task_from_arrays(np.eye(3), ["mug", "Mug", "mug"], np.ones((2, 3)))
    assert [task.classes[label] for label in task.source_labels] == ["mug", "Mug", "mug"]
    with pytest.raises(UserError, match="no label in rows 1"):
        task_from_arrays(np.eye(3), ["a", None, "b"], np.eye(3))


def test_every_form_of_input_gives_the_same_image(tmp_path):
    path = write_image(tmp_path / "in" / "a.png")
    (tmp_path / "list.txt").write_text("in/a.png\n")
    pixels = np.asarray(Image.open(path))
    forms = [path, path.parent, "list.txt", [str(path)], Image.open(path), [Image.open(path)]]
    for form in [*forms, pixels, pixels[None], [pixels], pixels / 255]:
        domain = load_inputs(form, data_dir=tmp_path)
        assert len(domain) == 1
        np.testing.assert_array_equal(domain.decode(0, 16)[0], pixels)
    assert load_inputs([[1, 2], [3, 4]], data_dir=tmp_path).features.shape == (2, 2)
    for form in ([], pixels - 1.5, pixels.T, [path, pixels], "absent.png", None):
        with pytest.raises(UserError):
            load_inputs(form, data_dir=tmp_path)


def test_reading_data_imports_no_heavy_library():
    code = "import sys, unida_jax.data.task, unida_jax.data.cache.image_cache; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "matplotlib", "requests", "pandas", "tensorflow_datasets"} & set(modules)
