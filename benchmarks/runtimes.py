"""The timed work in OpenVINO and ONNX Runtime, which someone who only wants labels would use.

Each converts timm's network, with random weights, and runs at its own default precision.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks.job import Job, Result
from benchmarks.pytorch.backbones import Backbone
from benchmarks.timing import seconds, time_rounds
from unida_jax.data.readers.image_folders import read_folder

BATCH = 8


def device() -> tuple[str, int | None]:
    """Its name, and an accelerator's peak memory in bytes."""
    return "cpu", None


def forward(job: Job) -> Result:
    run = _compiled(job)
    return Result(
        time_rounds(job, lambda: [run() for _ in range(job.batches)]), job.batches * BATCH
    )


def adapt(job: Job) -> Result:
    """Only the passes: as many images as both domains have, already decoded and in memory."""
    count = sum(len(read_folder(Path(folder)).paths) for folder in job.domains)
    (run := _compiled(job))()
    return Result([seconds(lambda: [run() for _ in range(0, count, BATCH)])], count)


def _compiled(job: Job) -> Callable[[], object]:
    # Importing either would otherwise report to its makers.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    network = Backbone(job.name, job.image_size, "official").eval().cpu()
    shape = BATCH, 3, job.image_size, job.image_size
    images = np.random.default_rng(0).random(shape, np.float32)
    if not (file := job.folder / f"{job.name}-{job.image_size}.onnx").exists():
        torch.onnx.export(network, (torch.from_numpy(images),), file, dynamo=False)
    if job.side == "onnxruntime":
        import onnxruntime

        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, {session.get_inputs()[0].name: images})
    import openvino

    model = openvino.Core().compile_model(file, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    return lambda: model(images)
