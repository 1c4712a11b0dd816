"""Takes three fine-tuning steps in unida_jax and in PyTorch, and compares where they end.

Both start from the same weights and see the same images, in float64 with dropout off.
"""

import argparse
import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import torch

from benchmarks import data, ours
from benchmarks.job import Job
from benchmarks.pytorch import methods
from benchmarks.pytorch.backbones import network
from benchmarks.pytorch.learner import Learner
from benchmarks.pytorch.methods.base import Rows, Sizes
from unida_jax.models import weights
from unida_jax.models.preprocessing import IMAGENET
from unida_jax.models.resnet import ResNet
from unida_jax.runs.fitting import prepare
from unida_jax.training import devices

STEPS, TOLERANCE = 3, 1e-6
# The others draw random numbers in their losses, or need passes over the data.
METHODS = ("uan+ssl", "source_only", "partial_alignment", "dance", "ovanet", "nscl")


class Observer:
    """A Linen interceptor that turns dropout off, and copies out what each backbone pass sees."""

    def __init__(self) -> None:
        self.images: list[np.ndarray] = []

    def __call__(self, call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, nn.Dropout):
            return args[0]
        if isinstance(context.module, ResNet) and context.method_name == "__call__":
            jax.debug.callback(
                functools.partial(self.images.__setitem__, len(self.images)), args[0]
            )
            self.images.append(np.empty(0))
        return call(*args, **kwargs)


def torch_learner(job: Job) -> Learner:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    backbone, width = network(job.backbone, job.image_size)
    sizes = Sizes(data.CLASSES, width, job.images, job.batch_size, STEPS, frozen=False)
    parts = methods.build(job.name, sizes)
    for module in torch.nn.ModuleList(parts).modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    return Learner(backbone, parts)


def torch_step(learner: Learner, step: int, batch: Any, images: list[np.ndarray]) -> float:
    def encode() -> dict[str, Rows]:
        rows = {}
        for (name, view), pixels in zip(learner.views.items(), images, strict=True):
            x = torch.tensor((np.asarray(pixels) - np.array(IMAGENET.mean)) / IMAGENET.std)
            indices = batch.indices[f"{view.domain}/{view.stream}"].astype(np.int64)
            labels = torch.tensor(batch.source_labels[indices]).long()
            for layer in learner.backbone.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 0.0 if view.transform == "strong" else 0.1
            features = learner.backbone(x.permute(0, 3, 1, 2))
            rows[name] = Rows(features, torch.tensor(indices), labels)
        return rows

    return float(learner.step(step, encode))


def variables(learner: Learner) -> dict[str, Any]:
    """PyTorch's arrays, as the fields of a `TrainState`."""
    arrays = {name: x.numpy().copy() for name, x in learner.arrays().items()}
    tree = weights.to_variables(arrays, [weights.Tensor(k, x.shape) for k, x in arrays.items()])
    return {"params": tree["params"], "statistics": tree["batch_stats"]}


def compare(job: Job) -> dict[str, float]:
    """For each kind of array, the largest difference as a share of its largest change."""
    learner, observer = torch_learner(job), Observer()
    pipeline, state = prepare(
        ours.plan(ours.config(job, job.name, steps=STEPS, precision="float64"))
    )
    start = variables(learner)
    state = pipeline.devices.replicate(state.replace(**start))  # type: ignore[attr-defined]
    for step in range(STEPS):
        with nn.intercept_methods(observer):
            state, metrics = ours.take_steps(pipeline, state, range(step, step + 1))
        jax.effects_barrier()
        loss = torch_step(
            learner, step, jax.device_get(ours.batch(pipeline, step)), observer.images
        )
        print(f"Step {step}: loss {metrics.scalars['loss'][0]:.10f}, in PyTorch {loss:.10f}")

    def largest(first: Any, second: Any) -> float:
        gaps = jax.tree.map(lambda a, b: np.abs(np.asarray(a) - b).max(), first, second)
        return float(np.max(jax.tree.leaves(gaps)))

    return {
        f"{field} of {group}": largest(getattr(state, field)[group], end)
        / largest(start[field][group], end)
        for field, groups in variables(learner).items()
        for group, end in groups.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.parity", description=__doc__)
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    parser.add_argument("--backbone", choices=["resnet50", "resnet18"], default="resnet50")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    with tempfile.TemporaryDirectory() as folder, devices.numerics("float64"):
        os.environ["UNIDA_CACHE_DIR"] = folder
        sizes: dict[str, Any] = {"batch_size": 6, "image_size": 48, "images": data.CLASSES}
        job = Job(
            "finetune", options.method, "ours", Path(folder), backbone=options.backbone, **sizes
        )
        data.write_images(job.folder / "images", job.images)
        errors = compare(job)
    print("Largest difference, as a share of the largest change:")
    for name, error in errors.items():
        print(f"  {name:<32}{error:.1e}")
    if not all(error < TOLERANCE for error in errors.values()):
        sys.exit(f"The two differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
