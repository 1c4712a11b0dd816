"""Reading a person's answers, and finding the items that they mean."""

import pandas
import pytest

from unida_jax import UserError
from unida_jax.data.answers import Answer, read_answers, settle_answers
from unida_jax.data.domain import Domain

PATHS = ["target/x/1.png", "target/y/1.png", "target/é.png", "target/copy.png", "=a.png"]
TARGET = Domain("target", PATHS, list("abcce"))
CLASSES = ["back_pack", "stapler"]


def settle(given, earlier=None, listed=None, target=TARGET):
    answers = [Answer(*pair) for pair in given]
    found = settle_answers(answers, target, CLASSES, earlier or {}, listed or {})
    return {key: answer.label for key, answer in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        "path,label\n'=a.png,'+b\nc.png,stapler\n",
        "\ufeffpath,prediction,label\r\n'=a.png,x,'+b\r\nb.png,x,\r\nc.png,x, stapler \r\n",
        "My answers\n\nLabel;Path\n+b;=a.png\n;\nstapler;c.png\n",
        "=a.png,+b\nc.png,stapler",
    ],
)
def test_files_as_people_save_them(text, tmp_path):
    (tmp_path / "a.csv").write_text(text, "utf-8", newline="")
    assert read_answers(tmp_path / "a.csv") == [("=a.png", "+b"), ("c.png", "stapler")]


def test_answers_in_memory_may_have_gaps():
    frame = pandas.DataFrame({"path": [4, 5, 6], "label": [3, None, 7]})
    for labels in (frame, frame.convert_dtypes(), frame.set_index("path").label, [{4: 3}, {6: 7}]):
        assert read_answers(labels) == [("4", "3"), ("6", "7")]


@pytest.mark.parametrize(
    "text", ["path,prediction,label\na.png,cat,", "path,prediction\na.png,cat"]
)
def test_a_file_without_answers_is_refused(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match="holds no answers"):
        read_answers(tmp_path / "a.csv")


@pytest.mark.parametrize("path", ["x/1.png", "./target/x/1.png", "C:\\work\\target\\x\\1.png"])
def test_a_path_may_be_longer_or_shorter(path):
    assert settle([(path, "Back Pack"), ("e\u0301.png", "UNKNOWN")]) == {
        "a": "back_pack",
        "c": "unknown",
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([("source/x/1.png", "stapler")], "no item of target: source/x/1.png"),
        ([("1.png", "stapler")], "any of target/x/1.png, target/y/1.png"),
        ([("x/1.png", "a"), ("x/1.png", "b")], "x/1.png is 'a' and 'b'"),
        ([("é.png", "a"), ("copy.png", "b")], "é.png is 'a' and copy.png, the same item, is 'b'"),
    ],
)
def test_a_mistake_is_named(given, words):
    with pytest.raises(UserError, match=words):
        settle(given)


def test_a_near_miss_is_pointed_out_and_new_names_have_one_spelling(caplog):
    given = [("x/1.png", "staplr"), ("y/1.png", "Desk lamp"), ("é.png", "desk_lamp")]
    assert settle(given) == {"a": "staplr", "b": "Desk lamp", "c": "Desk lamp"}
    assert len(caplog.records) == 1 and "If you meant 'stapler'" in caplog.text


def test_later_answers_replace_and_withdraw_earlier_ones():
    earlier = {key: Answer(f"{key}.png", "mug") for key in "abz"}
    given = [("x/1.png", "stapler"), ("y/1.png", "?"), ("z.png", "mug")]
    assert settle(given, earlier) == {"a": "stapler", "z": "mug"}


def test_answers_never_land_on_rows_that_have_shifted():
    shifted, earlier = Domain("t", ["0", "1"], ["b", "c"]), {"b": Answer("1", "mug")}
    listed = {"0": "a", "1": "b", "2": "c"}
    assert settle([("1", "mug")], earlier, listed, shifted) == {"b": "mug"}
    with pytest.raises(UserError, match="items at 0 have changed"):
        settle([("0", "mug")], earlier, listed, shifted)
