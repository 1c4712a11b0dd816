"""Finds a network's published weights and converts them from PyTorch's layout to Linen's."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from unida_jax.errors import UserError
from unida_jax.hashing import digest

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


def hub_file(repository: str, filename: str) -> Path:
    """A file of a Hugging Face model. A copy in the hub's cache is used without asking the hub."""
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # The hub's client passes on those of its HTTP library too.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"Could not download {filename} of {repository!r} from Hugging Face ({reason}). Check"
            " the name and the connection, or set `pretrained` to a local .safetensors file."
        ) from error


def read_arrays(path: Path, tensors: list[Tensor], backbone: str) -> dict[str, np.ndarray]:
    """The checkpoint in a safetensors file, which may hold more, such as a classifier."""
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as file:
            shapes = {key: tuple(file.get_slice(key).get_shape()) for key in file.keys()}  # noqa: SIM118
            if problem := _misfit(shapes, tensors):
                raise UserError(
                    f"The weights in {path} do not fit {backbone}: {problem}. Set `backbone` to the"
                    " network that they were trained in, or leave `pretrained` unset."
                )
            return {t.key: np.asarray(file.get_tensor(t.key), np.float32) for t in tensors}
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(
            f"Could not read {path} as a safetensors file ({error}). Download it again or, if it"
            " is a PyTorch checkpoint, convert it with `safetensors.torch.save_file`."
        ) from error


def _misfit(shapes: Mapping[str, tuple[int, ...]], tensors: list[Tensor]) -> str | None:
    for tensor in tensors:
        if tensor.key not in shapes:
            return f"{tensor.key} is missing"
        if shapes[tensor.key] != tensor.shape:
            return f"{tensor.key} has shape {shapes[tensor.key]} instead of {tensor.shape}"
    # A deeper network holds every tensor of a shallower one, which would load and be wrong.
    keys = {tensor.key for tensor in tensors}
    kinds = {re.sub(r"\d+", "", key) for key in keys}
    deeper = [key for key in shapes.keys() - keys if re.sub(r"\d+", "", key) in kinds]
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
