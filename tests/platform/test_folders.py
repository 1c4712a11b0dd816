"""Data sets live apart from the caches."""

import shutil
import sys

import pytest

from unida_jax.platform import folders

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It moves the folders by XDG_*.")


@pytest.fixture
def former(tmp_path, monkeypatch):
    """Where 0.2.1 kept data sets."""
    for name in ("CACHE", "DATA"):
        monkeypatch.delenv(f"UNIDA_{name}_DIR")
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name))
    return tmp_path / "CACHE" / "unida_jax" / "data"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_copy_in_the_cache_is_moved_out_and_its_old_path_still_works(former):
    write(former / "office31" / "a.jpg", "old")
    folder = folders.data_dir()
    assert (former / "office31" / "a.jpg").read_text() == "old"
    shutil.rmtree(folders.cache_dir())
    assert folders.data_dir() == folders.data_dir(str(former)) == folder
    assert (folder / "office31" / "a.jpg").read_text() == "old"


def test_nothing_is_replaced(former):
    write(folders.data_dir() / "office31" / "a.jpg", "new")
    write(former / "office31" / "a.jpg", "old")
    assert {path.read_text() for path in folders.data_dir().rglob("a.jpg")} == {"old", "new"}


def test_a_link_to_another_disk_stays_a_link(former, tmp_path):
    write(tmp_path / "disk" / "office31" / "a.jpg", "far")
    former.parent.mkdir(parents=True)
    former.symlink_to(tmp_path / "disk")
    assert folders.data_dir().resolve() == tmp_path / "disk"


def test_a_copy_that_cannot_move_is_used_where_it_is(former, tmp_path):
    write(former / "office31" / "a.jpg", "old")
    (tmp_path / "DATA").touch()
    assert (folders.data_dir() / "office31" / "a.jpg").read_text() == "old"
