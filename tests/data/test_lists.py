import shutil

import pytest

from tests.miniatures import write_image, write_miniature
from unida_jax.data.benchmarks.catalogue import BENCHMARKS
from unida_jax.data.readers.list_syntax import parse_list
from unida_jax.data.splits import Split
from unida_jax.errors import UserError

CLASSES = BENCHMARKS["office31"].classes
GENERAL = Split(10, 10, 11)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    write_miniature("office31", data_dir, images_per_class=1)
    return data_dir


def write_list(file, pattern, numbering):
    file.write_text("".join(pattern.format(name, label) + "\n" for name, label in numbering))
    return file


def numbered(classes):
    return [(name, label) for label, name in enumerate(classes)]


def content(task):
    """All that training and scoring see, with the target in an order of its own."""
    order = task.target.content_order
    source = task.source.fingerprint, task.source_labels.tolist()
    target = [task.target.digests[index] for index in order], task.target_labels[order].tolist()
    return task.classes, source, target


@pytest.mark.parametrize(
    "pattern",
    [
        "domain_adaptation_images/DOMAIN/images/{}/frame_0001.jpg {}",
        "/data/office/domain_adaptation_images/DOMAIN/images/{}/frame_0001.jpg {}",
        "DOMAIN/images/{}/frame_0001.jpg {}",
        "DOMAIN/{}/frame_0001.jpg\t{}",
        "office31/DOMAIN/images/{}/frame_0001.jpg {}\r",
        "D:\\my data\\DOMAIN\\images\\{}\\frame_0001.jpg {}\r",
        "  /home/x/Office/images/DOMAIN/{}/frame_0001.jpg {}\n",
    ],
)
@pytest.mark.parametrize("benchmark", [None, "office31"])
def test_lists_that_number_differently_equal_the_folders(
    pattern, benchmark, tmp_path, data_dir, load
):
    source = write_list(tmp_path / "s.txt", pattern.replace("DOMAIN", "dslr"), numbered(CLASSES))
    other_order = numbered(sorted(CLASSES, reverse=True))
    target = write_list(tmp_path / "t.txt", pattern.replace("DOMAIN", "webcam"), other_order)
    options = {"benchmark": benchmark, "split": GENERAL, "data_dir": data_dir}
    folders = load("office31/dslr", "office31/webcam", **options)
    assert content(load(source, target, **options)) == content(folders)


@pytest.mark.parametrize("split", [GENERAL, Split()])
def test_lists_that_are_already_split(split, tmp_path, data_dir, load):
    pattern = "data/DOMAIN/images/{}/frame_0001.jpg {}"
    known, unknown = numbered(CLASSES[:20]), [(name, 20) for name in CLASSES[20:]]
    source = write_list(tmp_path / "s.txt", pattern.replace("DOMAIN", "dslr"), known)
    target = write_list(
        tmp_path / "t.txt", pattern.replace("DOMAIN", "webcam"), known[:10] + unknown
    )
    expected = load("dslr", "webcam", "office31", GENERAL, data_dir=data_dir)
    assert content(load(source, target, "office31", split, data_dir=data_dir)) == content(expected)


def test_the_domain_is_never_guessed(tmp_path, data_dir, load):
    shutil.copytree(data_dir / "office31/amazon", tmp_path / "office31/amazon")
    bare = write_list(tmp_path / "bare.txt", "{}/frame_0001.jpg {}", numbered(CLASSES))
    named = write_list(tmp_path / "n.txt", "/x/webcam/{}/frame_0001.jpg {}", numbered(CLASSES))
    for target, root in ((bare, None), (named, None), (named, "office31/amazon")):
        with pytest.raises(UserError, match=r"amazon.*target_root"):
            load("amazon", target, "office31", target_root=root)

    expected = content(load("amazon", "webcam", "office31", data_dir=data_dir))
    for target in (bare, named):
        task = load("amazon", target, "office31", data_dir=data_dir, target_root="office31/webcam")
        assert content(task) == expected


def test_two_copies_ask_for_a_root(tmp_path, load, folder):
    folder("data/pets", ["cat", "dog"])
    source = folder("own/pets", ["cat", "dog"]).parent / "list.txt"
    write_list(source, "pets/{}/0.png {}", numbered(["cat", "dog"]))
    with pytest.raises(UserError, match="more than one folder"):
        load(source, source, data_dir=tmp_path / "data")


def test_real_world_with_a_space_and_without(tmp_path, load, folder):
    folder("officehome/Real World", ["Bed", "Fan"])
    for spelling in ("Real World", "RealWorld", "Real"):
        pattern = f"{spelling}/{{}}/0.png {{}}"
        source = write_list(tmp_path / "s.txt", pattern, numbered(["Fan", "Bed"]))
        assert load(source, source).classes == ("Bed", "Fan")


def test_integers_count_where_folders_are_not_classes(tmp_path, load, folder):
    folder("", ["day1", "day2", "day3"])
    (tmp_path / "s.txt").write_text("day1/0.png 0\nday1/1.png 1\nday2/0.png 1\n")
    (tmp_path / "t.txt").write_text("day3/0.png 1\nday3/1.png 5\nday2/1.png\nday2/9.png 0\n")
    task = load("s.txt", "t.txt", skip_unreadable=True)
    assert (task.classes, task.target_labels.tolist()) == (("0", "1"), [1, 2, -1])
    assert task.skipped == ("day2/9.png",)


def test_numbered_folders_are_not_taken_for_classes(tmp_path, load, folder):
    folder("", "01234")
    (tmp_path / "s.txt").write_text("2/0.png 0\n3/0.png 1\n4/0.png 1\n")
    (tmp_path / "t.txt").write_text("0/0.png 1\n1/0.png 0\n")
    assert load("s.txt", "t.txt").target_labels.tolist() == [1, 0]


def test_a_flat_target_follows_the_numbering_of_the_source(tmp_path, load, folder):
    folder("", ["cat", "dog", "new"])
    (tmp_path / "s.txt").write_text("cat/0.png 1\ndog/0.png 0\n")
    (tmp_path / "t.txt").write_text("new/0.png 0\nnew/1.png 2\n")
    assert load("s.txt", "t.txt").target_labels.tolist() == [1, 2]
    (tmp_path / "t.txt").write_text("new/0.png 0\nnew/1.png 0\n")
    assert load("s.txt", "t.txt").target_labels is None


def test_relabelled_lists_must_agree_on_their_numbering(tmp_path, load, folder):
    names = ["ant", "bee", "cat", "dog"]
    folder("", names, 3)
    for file, order in (("s.txt", names), ("t.txt", names[::-1])):
        lines = [f"{name}/{n}.png {label}" for name, label in numbered(order) for n in range(3)]
        (tmp_path / file).write_text("\n".join([f"{order[0]}/0.png 1", *lines[1:]]))
    assert load("s.txt", "s.txt").source_labels[:3].tolist() == [1, 0, 0]
    with pytest.raises(UserError, match="number their classes differently"):
        load("s.txt", "t.txt")


def test_visda_test_list(tmp_path, load):
    write_miniature("visda", tmp_path, images_per_class=1, domains=["train"])
    lines = {"trunk01/a.jpg": 11, "trunk01/b.jpg": 2, "trunk02/c.jpg": 7}
    for path in lines:
        write_image(tmp_path / "visda/test" / path)
    target = write_list(tmp_path / "visda/test/image_list.txt", "{} {}", lines.items())
    assert load("train", target, "visda", Split(6, 3, 3)).target_labels.tolist() == [9, 2]


def test_csv_labels_are_matched_by_name(tmp_path, load, folder):
    folder("images", [""], 3)
    (tmp_path / "t.csv").write_text("file,class\n2.png,MUG\n0.png,\n1.png,vase\n")
    task = load(folder("s", ["cup", "mug"]), "t.csv")
    assert task.target.paths == ["2.png", "0.png", "1.png"]
    assert task.target_labels.tolist() == [1, -1, 2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,label\nx/a 1.jpg,desk lamp\nb.PNG,3\n"),
        (
            "a.csv",
            "\ufeffMy photos;\r\n;\r\n Label ; File Name\r\ndesk lamp;x/a 1.jpg\r\n3,0;b.PNG",
        ),
        ("a.csv", ',image,size,label\n0,"x/a 1.jpg",5,"desk lamp"\n\n1,b.PNG,6,3.0\n'),
        ("a.csv", "id,photo,species\n1,x/a 1.jpg,desk lamp\n2,b.PNG,3\n"),
        ("a.csv", "x/a 1.jpg, desk lamp\nb.PNG, 3\n"),
        ("a.csv", "x/a 1.jpg desk lamp\nb.PNG 3\n"),
        ("a.csv", "path,label\nx/a 1.jpg,desk\xa0lamp\nb.PNG,3.00e+00\nTotal,3\n"),
        ("a.tsv", "path\tlabel\nx/a 1.jpg\tdesk lamp\nb.PNG\t3\n"),
        ("a.txt", "Photos\npath label\n\n x/a 1.jpg  desk lamp \n# c.jpg 1\nb.PNG,3"),
    ],
)
def test_files_as_people_save_them(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert parse_list(tmp_path / name) == [("x/a 1.jpg", "desk lamp"), ("b.PNG", "3")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no image paths"),
        (b"path,label\n", "lists no images"),
        (b"a.jpg,1,2\n", "no header"),
        (b"path,label,label\na.jpg,1,2\n", "several columns"),
        (b'path,label\na.jpg,"x\nb.jpg,y\n', "unclosed quote"),
        ("path,label\na.jpg,café\n".encode("cp1252"), "legacy code page"),
    ],
)
def test_unclear_tables_are_refused(content, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        parse_list(tmp_path / "a.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_lists_saved_by_windows(encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes("path\tlabel\r\n猫\\a.jpg\tcafé\r\n".encode(encoding))
    assert parse_list(tmp_path / "a.txt") == [("猫\\a.jpg", "café")]
