"""Writes the ONNX file, once it has been seen to predict what the run does."""

import importlib.util
import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from unida_jax.errors import UserError
from unida_jax.runs.export.conversion import convert
from unida_jax.runs.export.serving import OUTPUTS, serving_function
from unida_jax.runs.run import Run
from unida_jax.training import devices

logger = logging.getLogger(__name__)

CHECKED, _SIDE = 100, 300
LARGEST_FILE = 2**31 - 1
"""Protocol Buffers' limit, in bytes."""


class Agreement(NamedTuple):
    """How many of the items that were checked got the run's own prediction."""

    equal: int
    checked: int


def export(run: Run, path: Path) -> Agreement:
    """See `Run.export`."""
    if not all(map(importlib.util.find_spec, ("jax2onnx", "onnx", "onnxruntime"))):
        raise UserError('Exporting needs more packages. In a checkout: pip install ".[export]"')
    _check_destination(path)
    # Otherwise ONNX Runtime, which jax2onnx imports too, reports to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from unida_jax.runs.export.graph import batch_model

    model = run.model
    arrays = model.params, model.rule, model.frozen_backbone and model.frozen_backbone.variables
    if sum(4 * np.size(array) for array in jax.tree.leaves(arrays)) > LARGEST_FILE:
        raise UserError("This run is over the 2 GB that one ONNX file can hold.")
    with devices.numerics("float32"):
        function, inputs = serving_function(run)
        try:
            one = convert(function, inputs)
        except NotImplementedError as error:
            raise UserError(
                f"This run's method uses what jax2onnx cannot convert: {error}"
            ) from error
    side = model.extractor.side if model.extractor else None
    content = batch_model(one, run.classes, side, run.description.width).SerializeToString()
    agreement = _check(run, content)
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_name(f".{path.name}.partial")).write_bytes(content)
    partial.replace(path)
    return agreement


def _check_destination(path: Path) -> None:
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise UserError(f"Name a file that ends in .onnx, not {path}.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b"unida_jax" not in file.read(64):
                raise UserError(f"{path} exists, and is not an export of ours. Choose another.")


def _check(run: Run, content: bytes) -> Agreement:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    items, name = _sample(run), session.get_inputs()[0].name
    found = [session.run(OUTPUTS, {name: item[None]}) for item in items]
    labels, confidence, scores = np.array(found)[..., 0].T
    own = run.predict(items)
    equal = labels == np.where(own.rejected, -1, own.closest_label)
    # An item on a border may fall either way, and more do where the run computes in bfloat16.
    share = 0.05 if run.description.config.precision == "bfloat16" else 0.01
    gaps = confidence - own.confidence, (scores - own.unknown_score) / run.model.method.score_width
    if (~equal).sum() > max(1, share * len(items)) or not np.median(
        np.abs(gaps), 1
    ).max() < 5 * share:
        raise UserError(
            f"The exported model differs from the run: {equal.sum()} of {len(items)} predictions "
            "are equal, or their scores are not. Nothing was written."
        )
    return Agreement(int(equal.sum()), len(items))


def _sample(run: Run) -> list[Any]:
    """Some of the target as arrays, or made-up items if it has gone."""
    try:
        target = run.read_task().target
    except UserError as error:
        logger.warning("The check is on made-up items, since the run's data is not here. %s", error)
        random = np.random.default_rng(0)
        if run.model.extractor:
            return list(random.integers(0, 256, (16, 4, 6, 3), np.uint8).repeat(8, 1).repeat(8, 2))
        return list(random.normal(size=(16, run.description.width)).astype(np.float32))
    rows = target.content_order[:CHECKED]
    if target.features is not None:
        return list(target.features[rows])
    decoded = (target.decode(row, _SIDE) for row in rows)
    sizes = [(square, (round(_SIDE * min(aspect, 8)) or 1, _SIDE)) for square, aspect in decoded]
    return [np.asarray(Image.fromarray(square).resize(size)) for square, size in sizes]
