import numpy as np
import pytest

from tests.miniatures import write_image
from unida_jax.data.readers import inventory
from unida_jax.data.splits import Split
from unida_jax.data.task import load_task


@pytest.fixture
def settled(monkeypatch):
    """Lets files that were written a moment ago be remembered."""
    monkeypatch.setattr(inventory, "SETTLE_NS", 0)


@pytest.fixture
def load(tmp_path):
    """`load_task` with `tmp_path` as the data folder, so that names are relative to it."""

    def load(source, target, benchmark=None, split=None, **options):
        options.setdefault("data_dir", tmp_path)
        return load_task(
            benchmark=benchmark,
            source=str(source),
            target=str(target),
            split=split or Split(),
            **options,
        )

    return load


@pytest.fixture
def folder(tmp_path):
    """Writes a folder with a few distinct images in each of the given sub-folders."""
    seeds = iter(range(10**6))

    def folder(name, classes, count=2):
        for label, class_name in enumerate(classes):
            for number in range(count):
                write_image(tmp_path / name / class_name / f"{number}.png", label, next(seeds))
        return tmp_path / name

    return folder


@pytest.fixture
def npz(tmp_path):
    def npz(name, rows=4, width=3, **arrays):
        arrays.setdefault("features", np.random.default_rng(0).normal(size=(rows, width)))
        np.savez(tmp_path / name, **arrays)
        return tmp_path / name

    return npz
