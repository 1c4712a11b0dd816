"""Reads a network's published weights and converts them from PyTorch's layout to Linen's."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from unida_jax.errors import UserError
from unida_jax.hashing import digest
from unida_jax.models.layouts import Rules

Variables = dict[str, Any]


class Tensor(NamedTuple):
    """One array of a network, as its PyTorch checkpoint has it, and its value when untrained."""

    key: str
    shape: tuple[int, ...]
    mean: float = 0.0
    std: float = 0.0
    name: str | None = None  # Where the Linen module does not follow `key`.


def conv_norm_tensors(
    conv: str, norm: str, inputs: int, outputs: int, size: int
) -> Iterator[Tensor]:
    """A convolution and its BatchNorm, initialised as in torchvision."""
    std = math.sqrt(2 / (outputs * size * size))
    yield Tensor(f"{conv}.weight", (outputs, inputs, size, size), std=std)
    for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
        yield Tensor(f"{norm}.{name}", (outputs,), mean=value)


def random_arrays(tensors: list[Tensor], seed: int) -> dict[str, np.ndarray]:
    """An untrained checkpoint. NumPy draws it, so that nothing has to be compiled."""
    rng = np.random.default_rng(seed)
    return {t.key: t.mean + t.std * rng.standard_normal(t.shape, np.float32) for t in tensors}


def read_arrays(
    paths: Sequence[Path], tensors: list[Tensor], backbone: str, rules: Rules = ()
) -> dict[str, np.ndarray]:
    """The checkpoint in some safetensors files, which may hold more, such as a classifier."""
    import safetensors

    wanted, path = {tensor.key: tensor.shape for tensor in tensors}, None
    pieces: dict[str, dict[str, np.ndarray]] = {}
    try:
        for path in paths:
            with safetensors.safe_open(path, "numpy") as file:
                for stored in file.keys():  # noqa: SIM118
                    keys, place = _our_keys(stored, rules)
                    is_needed = keys[0] in wanted
                    array = np.asarray(file.get_tensor(stored) if is_needed else (), np.float32)
                    for key, part in zip(keys, np.array_split(array, len(keys)), strict=True):
                        pieces.setdefault(key, {})[place] = part
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(
            f"Could not read {path} as a safetensors file ({error}). Download it again or, if it"
            " is a PyTorch checkpoint, convert it with `safetensors.torch.save_file`."
        ) from error
    arrays = {key: _joined(own, wanted.get(key, ())) for key, own in pieces.items()}
    if problem := _misfit({key: array.shape for key, array in arrays.items()}, tensors):
        raise UserError(
            f"The weights in {path} do not fit {backbone}: {problem}. Set `backbone` to the"
            " network that they were trained in, or leave `pretrained` unset."
        )
    return {key: arrays[key] for key in wanted}


def _our_keys(key: str, rules: Rules) -> tuple[list[str], str]:
    """The tensors that a stored one is split into, and its place if it is a piece of them."""
    for pattern, replacement in rules:
        key = re.sub(pattern, replacement, key)
    key, _, place = key.partition("#")
    if choices := re.fullmatch(r"(.*)\{(.*)\}(.*)", key):
        return [choices[1] + choice + choices[3] for choice in choices[2].split(",")], place
    return [key], place


def _joined(pieces: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """In `shape`, if the libraries merely store the same layer in different ones."""
    parts = [pieces[place] for place in sorted(pieces)]
    array = np.concatenate(parts) if parts[1:] else parts[0]
    if [n for n in array.shape if n > 1] == [n for n in shape if n > 1] and array.size:
        return array.reshape(shape)
    if len(shape) == 4 and array.shape == (shape[0], math.prod(shape[1:])):
        # A linear map of patches whose channels come last.
        return array.reshape(shape[0], *shape[2:], shape[1]).transpose(0, 3, 1, 2).copy()
    return array


def _misfit(shapes: Mapping[str, tuple[int, ...]], tensors: list[Tensor]) -> str | None:
    for tensor in tensors:
        if tensor.key not in shapes:
            return f"{tensor.key} is missing"
        if shapes[tensor.key] != tensor.shape:
            return f"{tensor.key} has shape {shapes[tensor.key]} instead of {tensor.shape}"
    # A deeper network holds every tensor of a shallower one, which would load and be wrong.
    keys = {tensor.key for tensor in tensors}
    kinds = {re.sub(r"\d+", "", key) for key in keys}
    # So would one whose blocks have more in them.
    blocks = {start[0] for key in keys if (start := re.match(r".*?\.\d+\.", key))}
    deeper = [
        key
        for key in shapes.keys() - keys
        if re.sub(r"\d+", "", key) in kinds
        or (key.startswith(tuple(blocks)) and not key.endswith("num_batches_tracked"))
    ]
    return f"it has no place for {min(deeper)}" if deeper else None


def content_digest(architecture: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    """A hash of a network's sizes and numbers, whatever file they came in."""
    return digest(json.dumps(architecture, sort_keys=True), *(x.data for x in arrays.values()))


def to_variables(arrays: Mapping[str, np.ndarray], tensors: list[Tensor]) -> Variables:
    """Linen variables from a PyTorch checkpoint: `layer1.0.bn1.weight` is `layer1_0/bn1/scale`."""
    flat = {}
    for tensor in tensors:
        array = arrays[tensor.key]
        *modules, name = re.sub(r"\.(\d+)", r"_\1", tensor.name or tensor.key).split(".")
        collection = "batch_stats" if name.startswith("running_") else "params"
        if name == "weight":
            name = "scale" if array.ndim == 1 else "kernel"
            array = array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T
        flat[(collection, *modules, name.removeprefix("running_"))] = array
    return {"params": {}, "batch_stats": {}} | traverse_util.unflatten_dict(flat)
