"""Orbax checkpoints. Each holds arrays only, so loading one runs no code from it.

Item "model" is what a prediction needs, and item "training" the rest of the state. A frozen
backbone is the same at every step, and lies beside them (`frozen_weights.py`).
"""

import json
import logging
import shutil
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import serialization, traverse_util
from orbax.checkpoint import v1 as ocp

from unida_jax import files
from unida_jax.errors import UserError
from unida_jax.hashing import file_digest
from unida_jax.methods.context import Arrays
from unida_jax.methods.interface.base import BACKBONE
from unida_jax.platform import hosts
from unida_jax.platform.folders import plain_name
from unida_jax.runs.folder import CHECKPOINTS, RunFolder, unreadable
from unida_jax.runs.formats import FORMAT_VERSION
from unida_jax.training.model import Model
from unida_jax.training.state import TrainState

logger = logging.getLogger(__name__)

KEPT = 2
CHECKSUMS = "checksums.json"
"""Orbax checks its indexes, but loads an array with a changed byte without complaint."""


class Checkpoint(NamedTuple):
    """The items of one step. `training` is None if it was not asked for, or not kept."""

    step: int
    model: Arrays
    training: Arrays | None


class _DamageError(Exception):
    """A checkpoint's files are known not to be as they were written."""


def save(folder: RunFolder, model: Model, state: TrainState, resumable: bool = True) -> None:
    """Writes host arrays and reads them back. All but the newest `KEPT` checkpoints are deleted.

    Without `resumable` it holds only what predicting needs.
    """
    needed = {BACKBONE, *model.method.heads()}
    parts = {
        part: {name: x for name, x in getattr(model, part).items() if resumable or name in needed}
        for part in ("params", "statistics")
    }
    items = {"model": parts | {"rule": model.rule, "standardiser": model.standardiser}}
    if resumable:
        items["training"] = serialization.to_state_dict(state) | {"params": {}, "statistics": {}}
    items = {name: _without_empty_branches(item) for name, item in items.items()}
    step, policy = int(state.step), ocp.training.preservation_policies.LatestN(KEPT)
    path = folder.path / CHECKPOINTS / str(step)
    try:
        with plain_name(folder.path) as plain:
            with ocp.training.Checkpointer(
                plain / CHECKPOINTS, preservation_policy=policy, cleanup_tmp_directories=True
            ) as checkpointer:
                checkpointer.save_checkpointables(
                    step, items, force=True, custom_metadata={"format_version": FORMAT_VERSION}
                )
            found = ocp.load_checkpointables(plain / CHECKPOINTS / str(step), dict.fromkeys(items))
        if not jax.tree.all(jax.tree.map(_same_bits, items, found)):
            raise ValueError("It does not read back as it was written.")
        if hosts.is_first():
            listed = filter(Path.is_file, sorted(path.rglob("*")))
            sums = {file.relative_to(path).as_posix(): file_digest(file) for file in listed}
            files.write_text(path / CHECKSUMS, files.json_text(sums))
    # Orbax and TensorStore report the system's errors through many kinds of exception.
    except Exception as error:
        if hosts.is_first():
            shutil.rmtree(path, ignore_errors=True)
        raise UserError(
            f"Cannot write the checkpoint {path}. The one before it is untouched. If the disk is "
            f"full, free some space and repeat the command. The cause: {_first_line(error)}"
        ) from error


def load(folder: RunFolder, training: bool = False) -> Checkpoint:
    """The newest checkpoint that is not damaged. Any other failure to read one is an error."""
    for step in reversed(folder.saved_steps()):
        path = folder.path / CHECKPOINTS / str(step)
        try:
            items = _read(folder, step, training)
            return Checkpoint(step, items["model"], items.get("training"))
        except _DamageError as error:
            logger.warning("The checkpoint %s is damaged: %s", path, error)
        except Exception as error:
            raise unreadable(path, error) from error
    raise UserError(
        f"{folder.path / CHECKPOINTS} holds no readable checkpoint. Restore it from a copy, or "
        "train in a new folder."
    )


def restore_state(template: TrainState, checkpoint: Checkpoint) -> TrainState:
    """The saved state, in the structure of a fresh one."""
    flat = traverse_util.flatten_dict(serialization.to_state_dict(template), keep_empty_nodes=True)
    saved = traverse_util.flatten_dict(checkpoint.model | (checkpoint.training or {}))
    for path, fresh in flat.items():
        if fresh is traverse_util.empty_node:
            continue
        if path not in saved or np.shape(saved[path]) != np.shape(fresh):
            raise UserError(
                f"The checkpoint does not fit the method as it is now defined: {'/'.join(path)} is "
                "missing or has another shape. Restore the definition, or train in a new folder."
            )
        flat[path] = np.asarray(saved[path], fresh.dtype)
    return serialization.from_state_dict(template, traverse_util.unflatten_dict(flat))


def _read(folder: RunFolder, step: int, training: bool) -> Arrays:
    path = folder.path / CHECKPOINTS / str(step)
    verified = _verify(path)
    names = ["model", "training"] if training and (path / "training").is_dir() else ["model"]
    try:
        with plain_name(folder.path) as plain:
            return ocp.load_checkpointables(plain / CHECKPOINTS / str(step), dict.fromkeys(names))
    except Exception as error:
        is_passing = isinstance(error, MemoryError | OSError | ImportError)
        if verified or (is_passing and not isinstance(error, FileNotFoundError)):
            raise
        _open_all(path)
        raise _DamageError(_first_line(error)) from error


def _verify(path: Path) -> bool:
    """Whether there are checksums, which are written a moment after a checkpoint is complete."""
    if not (path / CHECKSUMS).exists():
        return False
    try:
        sums = dict(json.loads((path / CHECKSUMS).read_bytes()))
    except (ValueError, TypeError) as error:
        raise _DamageError(f"{CHECKSUMS} has changed.") from error
    for name, checksum in sums.items():
        if not (path / name).is_file() or file_digest(path / name) != checksum:
            raise _DamageError(f"{name} is missing or has changed.")
    return True


def _open_all(path: Path) -> None:
    """Raises the system's own error, which Orbax may have hidden, if a file cannot be read."""
    for entry in path.iterdir():
        (_open_all if entry.is_dir() else file_digest)(entry)


def _same_bits(written: np.ndarray, found: Any) -> bool:
    return written.tobytes() == np.asarray(found, written.dtype).tobytes()


def _first_line(error: Exception) -> str:
    return textwrap.shorten(str(error).partition("\n")[0], 200)


def _without_empty_branches(tree: Any) -> Arrays:
    flat = traverse_util.flatten_dict(tree)
    return traverse_util.unflatten_dict({path: np.asarray(leaf) for path, leaf in flat.items()})
