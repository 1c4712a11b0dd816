"""A frozen backbone's weights in a run folder, as one file that a sweep's runs can share.

They share it through hard links. The disk then holds it once, while each run's folder is whole by
itself, and so is any copy of it.
"""

import contextlib
from pathlib import Path

import filelock
import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from unida_jax import files
from unida_jax.errors import UserError
from unida_jax.hashing import digest
from unida_jax.methods.context import Arrays
from unida_jax.platform.folders import plain_name
from unida_jax.runs.folder import CHECKPOINTS, RunFolder, unreadable

FILE = "backbone.safetensors"


def read(folder: RunFolder, weights: str) -> Arrays:
    """The Linen variables whose `Pretrained.digest` is `weights`."""
    path = folder.path / CHECKPOINTS / FILE
    if (variables := _read_sound(path, weights)) is None:
        raise UserError(
            f"{path} is missing or damaged. Restore it from a copy, or repeat the command that "
            "made this run, which writes it again."
        )
    return variables


def write(folder: RunFolder, variables: Arrays, weights: str, shared: Path | None) -> None:
    """Puts the weights into the run, unless they are there; through `shared` if that is given."""
    path = folder.path / CHECKPOINTS / FILE
    path.parent.mkdir(exist_ok=True)
    if shared is None:
        _ensure(path, variables, weights)
        return
    shared.mkdir(parents=True, exist_ok=True)
    original = shared / f"{weights[:16]}.safetensors"
    with filelock.FileLock(shared / ".lock"):
        _ensure(original, variables, weights)
    partial = path.with_name(f".{FILE}.partial")
    partial.unlink(missing_ok=True)
    files.link_or_copy(original, partial)
    partial.replace(path)
    partial.unlink(missing_ok=True)  # Renaming a link onto the same file leaves both.


def _ensure(path: Path, variables: Arrays, weights: str) -> None:
    if _read_sound(path, weights) is not None:
        return
    flat = traverse_util.flatten_dict(variables, sep="/")
    arrays = {name: np.ascontiguousarray(flat[name]) for name in sorted(flat)}
    partial = path.with_name(f".{path.name}.partial")
    try:
        with plain_name(path.parent) as plain:
            facts = {"weights": weights, "checksum": _checksum(arrays)}
            safetensors.numpy.save_file(arrays, plain / partial.name, facts)
        # safetensors makes its files for their owner alone.
        partial.chmod(path.parent.stat().st_mode & 0o666)
        if _read_sound(partial, weights) is None:
            raise OSError("it does not read back as it was written")
        partial.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        partial.unlink(missing_ok=True)
        raise UserError(
            f"Cannot write {path}: {error}. If the disk is full, free some space and repeat the "
            "command."
        ) from error


def _read_sound(path: Path, weights: str) -> Arrays | None:
    try:
        path.open("rb").close()  # safetensors calls a file that it may not open missing.
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unreadable(path, error) from error
    with (
        contextlib.suppress(safetensors.SafetensorError),
        plain_name(path.parent) as plain,
        safetensors.safe_open(plain / path.name, "numpy") as file,
    ):
        arrays = {name: file.get_tensor(name) for name in sorted(file.keys())}
        if file.metadata() == {"weights": weights, "checksum": _checksum(arrays)}:
            return traverse_util.unflatten_dict(arrays, sep="/")
    return None


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    shapes = repr([(name, array.shape) for name, array in arrays.items()])
    return digest(shapes, *(array.data for array in arrays.values()))
