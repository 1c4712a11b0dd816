"""Looking inside runs."""

import contextlib
from unittest import mock

import jax
import numpy as np

from unida_jax.training import checkpoints, trainer

SMALL_IMAGES = {
    "benchmark": "digits",
    "source": "fonts",
    "target": "handwritten",
    "split": {"common": 2, "source_private": 1, "target_private": 1},
    "backbone": "tiny",
    "image_size": 16,
    "precision": "float32",
    "batch_size": 6,
    "progress": False,
}
"""Config fields of a cheap run on images."""


@contextlib.contextmanager
def recorded_feeds():
    """Collects the feed of each run that trains meanwhile."""
    feeds, prepare = [], trainer.prepare

    def record(plan):
        feed, state = prepare(plan)
        feeds.append(feed)
        return feed, state

    with mock.patch.object(trainer, "prepare", record):
        yield feeds


def read_checkpoint(workdir):
    """The newest checkpoint's arrays by path."""
    step, items = checkpoints.load(workdir / "checkpoints", ["model", "training"])
    leaves = jax.tree.leaves_with_path(items)
    return {"step": step} | {jax.tree_util.keystr(path): x for path, x in leaves}


def assert_same_checkpoint(first, second, tolerance=0):
    """Bit for bit, unless a tolerance relative to each array's largest entry is given."""
    first, second = read_checkpoint(first), read_checkpoint(second)
    assert first.keys() == second.keys()
    for path, x in first.items():
        limit = tolerance * max(np.abs(x).max(), 1e-3)
        np.testing.assert_allclose(second[path], x, rtol=0, atol=limit, err_msg=path)
