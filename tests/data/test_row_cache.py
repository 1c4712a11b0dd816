import shutil
import subprocess
import sys
import types

import numpy as np
import pytest

from unida_jax.data.cache.image_cache import ImageCache, decode_many
from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.task import load_inputs
from unida_jax.errors import UserError

WRITER = """
import sys, numpy as np
from unida_jax.data.cache.row_cache import RowCache
numbers = np.random.default_rng(int(sys.argv[2])).permutation(300)
def compute(positions):
    print(flush=True)
    return np.repeat(numbers[positions, None], 500, 1)
cache = RowCache(sys.argv[1], (500,), np.int32)
cache.fill(list(map(str, numbers)), compute, chunk=5, description="")
"""


def fill(folder, numbers, width=3):
    """Fills row n with n, checks every row, and returns the numbers that had to be computed."""
    computed, keys = [], [str(number) for number in numbers]

    def compute(positions):
        computed.extend(numbers[position] for position in positions)
        return [[numbers[position]] * width for position in positions]

    cache = RowCache(folder, (width,), np.int32)
    cache.fill(keys, compute, chunk=2, description="Rows")
    np.testing.assert_array_equal(cache.take(keys), [[number] * width for number in numbers])
    return computed


def test_only_missing_rows_are_computed_and_each_once(tmp_path):
    assert fill(tmp_path, [5, 1, 5, 2]) == [5, 1, 2]
    assert fill(tmp_path, [2, 9, 1, 1]) == [9]
    assert fill(tmp_path, [2], width=4) == [2]
    cache = RowCache(tmp_path, (3,), np.int32)
    assert cache.take([]).shape == (0, 3)
    with pytest.raises(KeyError):
        cache.take(["7"])


@pytest.mark.parametrize(
    ("name", "change", "lost"),
    [("rows.bin", 7, []), ("keys.bin", -5, [3]), ("rows.bin", -13, [2, 3])],
)
def test_a_torn_write_loses_only_its_own_rows(name, change, lost, tmp_path):
    fill(tmp_path, [1, 2, 3])
    (file,) = tmp_path.rglob(name)
    with file.open("ab") as handle:
        handle.truncate(file.stat().st_size + change)
    assert fill(tmp_path, [4, 1, 2, 3]) == [4, *lost]
    assert fill(tmp_path, [1, 2, 3, 4]) == []


def test_processes_share_a_cache_while_one_is_killed(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen([*command, "0"], stdout=subprocess.PIPE) as killed:
        others = [subprocess.Popen([*command, seed], stdout=subprocess.DEVNULL) for seed in "12"]
        killed.stdout.read(3)
        killed.kill()
    assert [process.wait() for process in others] == [0, 0]
    assert fill(tmp_path, range(300), width=500) == []
    assert next(tmp_path.rglob("rows.bin")).stat().st_size == 300 * 500 * 4


def test_the_size_is_checked_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: types.SimpleNamespace(free=1000))
    with pytest.raises(UserError, match=r"needs 2.80kB.*UNIDA_CACHE_DIR"):
        fill(tmp_path, range(100))
    assert not list(tmp_path.rglob("*.bin"))


def test_the_image_cache_decodes_once(tmp_path, folder):
    domain = load_inputs(folder("images", [""], 4), data_dir=tmp_path)
    pixels, aspects = decode_many(domain, [3, 0, 3], 6)
    ImageCache(domain, 6)
    shutil.rmtree(tmp_path / "images")
    cached, cached_aspects = ImageCache(domain, 6).take(np.array([3, 0, 3]))
    assert (cached.shape, cached_aspects.dtype) == ((3, 6, 6, 3), np.float32)
    np.testing.assert_array_equal(cached, pixels)
    np.testing.assert_array_equal(cached_aspects, aspects)
