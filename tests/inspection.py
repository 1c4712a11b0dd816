"""Looking inside runs."""

import contextlib
from unittest import mock

import jax
import numpy as np

from unida_jax.models.backbones import BACKBONES
from unida_jax.runs import checkpoints, fitting
from unida_jax.runs.folder import RunFolder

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
SHALLOW = BACKBONES["tiny"]._replace(architecture={"family": "tiny", "channels": [8, 32]})


@contextlib.contextmanager
def recorded_pipelines():
    """Collects the pipeline of each run that trains meanwhile."""
    pipelines, prepare = [], fitting.prepare

    def record(*arguments):
        pipeline, state = prepare(*arguments)
        pipelines.append(pipeline)
        return pipeline, state

    with mock.patch.object(fitting, "prepare", record):
        yield pipelines


def read_checkpoint(workdir):
    """The newest checkpoint's arrays by path."""
    step, model, training = checkpoints.load(RunFolder(workdir), training=True)
    leaves = jax.tree.leaves_with_path({"model": model, "training": training})
    return {"step": step} | {jax.tree_util.keystr(path): x for path, x in leaves}


def assert_same_checkpoint(first, second, tolerance=0):
    """Bit for bit, unless a tolerance relative to each array's largest entry is given."""
    first, second = read_checkpoint(first), read_checkpoint(second)
    assert first.keys() == second.keys()
    for path, x in first.items():
        limit = tolerance * max(np.abs(x).max(), 1e-3)
        np.testing.assert_allclose(second[path], x, rtol=0, atol=limit, err_msg=path)
