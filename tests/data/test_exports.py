"""Tables and folders as other tools leave them."""

import unicodedata

import pytest

from tests.miniatures import write_image
from unida_jax import UserError
from unida_jax.data.readers.list_syntax import parse_list

ITEMS = [(f"im {n}", ("cat", "dog")[n % 2]) for n in range(4)]


def write(tmp_path, file, header, line, folder="d"):
    for number, (name, _) in enumerate(ITEMS):
        write_image(tmp_path / folder / f"{name}.png", 0, number)
    rows = (
        line.format(x, y, n, int(y == "cat"), int(y == "dog")) for n, (x, y) in enumerate(ITEMS)
    )
    (tmp_path / "d" / file).write_text("\n".join([header, *rows]), "utf-8")
    return f"d/{file}"


@pytest.mark.parametrize(
    ("file", "header", "line", "folder"),
    [
        ("labels.csv", "id,label", "{},{}", "d"),
        ("labels.csv", "Image,\nid,label", "{},{}", "d"),
        ("labels.csv", "image_id;class", "{};{}", "d/photos"),
        ("_classes.csv", "filename, cat, dog, Unlabeled", "{0}.png, {3}, {4}, 0", "d"),
        ("a.csv", "annotator,choice,id,image", "1,{1},{2},/data/upload/3/0a1b2c3d-{0}.png", "d"),
        ("a.csv", "choice,image", "{1},/data/local-files/?d=x/{0}.png", "d/x"),
        ("a.csv", "path,label", "é/ö/å/{}.png,{}", unicodedata.normalize("NFD", "d/é/ö/å")),
        ("a.txt", "", "{0}.png\t{1}\t{2}\t9", "d"),
        ("a.txt", "", "{0}.png {1} {2} 9.5", "d"),
        ("a.txt", "path\tsize\tlabel", "{0}.png\t{2}\t{1}", "d"),
    ],
)
def test_each_gives_the_right_labels(file, header, line, folder, tmp_path, load):
    source = write(tmp_path, file, header, line, folder)
    task = load(source, source)
    assert (task.classes, task.target_labels.tolist()) == (("cat", "dog"), [0, 1, 0, 1])
    assert task.target.digests == load(source, folder).target.digests


def test_bare_names_go_to_the_folder_that_the_table_is_named_after(tmp_path, load):
    write_image(tmp_path / "d/test/im 0.png", 5)
    with pytest.raises(UserError, match="more than one folder"):
        load(write(tmp_path, "labels.csv", "id,label", "{},{}", "d/train"), "d/test")
    assert (
        len(load(write(tmp_path, "train.csv", "id,label", "{},{}", "d/train"), "d/test").source)
        == 4
    )


@pytest.mark.parametrize(
    ("header", "line", "words"),
    [
        ("path,taken", "{0}.png,2024-01-0{2}", "no class labels.*label_column"),
        ("path,kind,site", "{0}.png,{1},x", "no class labels.*label_column"),
        ("path,label", "{0}.png,{1}\n{0}.png,indoor", "im 0.png two labels, 'cat' and 'indoor'"),
        ("path,cat,indoor", "{0}.png,{3},1", "several labels: cat, indoor"),
    ],
)
def test_what_is_ambiguous_is_refused(header, line, words, tmp_path, load):
    with pytest.raises(UserError, match=words):
        load(write(tmp_path, "a.csv", header, line), "d")


def test_options_name_the_columns(tmp_path, load):
    source = write(tmp_path, "a.csv", "mask,photo,kind,label", "m.png,{0}.png,{1},x")
    assert load(source, "d", path_column="Photo", label_column="kind").classes == ("cat", "dog")


def test_lines_before_the_first_extension_are_items(tmp_path):
    (tmp_path / "a.txt").write_text("My scans\nfirst cat\nx/second bird\nc.png cat\n")
    assert [path for path, _ in parse_list(tmp_path / "a.txt")] == ["first", "x/second", "c.png"]


@pytest.mark.parametrize(
    "places",
    [
        ["train/cat", "train/dog", "test"],
        ["data/train/cat", "data/train/dog", "data/val/cat"],
        ["seg_train/cat", "seg_test/cat", "seg_pred"],
        ["train", "test"],
        ["Training/cat", "Training/dog", "new"],
    ],
)
def test_parts_of_a_data_set_are_not_classes(places, load, folder):
    with pytest.raises(UserError, match=r"not classes.*such as .*[tT]rain"):
        load(folder("s", places), folder("t", [""]))


def test_classes_may_be_named_like_parts(load, folder):
    source = folder("s", ["bus", "test tube", "train"])
    assert load(source, source).classes == ("bus", "test tube", "train")


def test_a_target_inside_the_source_is_no_class(load, folder):
    source = folder("s", ["cat", "dog", "to_sort", "cat/new"])
    assert load(source, source / "to_sort").classes == ("cat", "dog")
    assert len(load(source / "../s", source / "cat/new").source) == 6


def test_copies_in_two_classes_are_left_out(load, folder):
    source = folder("s", ["cat", "dog"])
    (source / "dog/copy.png").write_bytes((source / "cat/0.png").read_bytes())
    task = load(source, source)
    assert task.source_labels.tolist() == [0, 1, 1] and "copy.png" in task.notes[0]


def test_several_sources(load, folder):
    first, second = folder("a", ["back_pack", "cat"], 1), folder("b+c", ["Back Pack", "dog"], 1)
    task = load(f"{first} + {second}", second)
    assert (task.classes, task.source_labels.tolist()) == (
        ("back_pack", "cat", "dog"),
        [0, 1, 0, 2],
    )
    assert (task.source.decode(3, 8)[0] == task.target.decode(1, 8)[0]).all()
    assert len(load("b+c", "a").source) == 2
