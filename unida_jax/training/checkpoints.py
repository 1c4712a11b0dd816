"""Orbax checkpoints. Each holds arrays only, so loading one runs no code from it.

Item "model" is all that a prediction needs, and item "training" the rest of the state.
"""

import hashlib
import json
import logging
import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax import serialization, traverse_util
from orbax.checkpoint import v1 as ocp

from unida_jax import files
from unida_jax.errors import UserError
from unida_jax.methods.context import Arrays
from unida_jax.training import hosts
from unida_jax.training.model import Model
from unida_jax.training.state import TrainState

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
KEPT = 2
CHECKSUMS = "checksums.json"
"""Orbax checks its indexes, but loads an array with a changed byte without complaint."""


def saved_steps(folder: Path) -> list[int]:
    """The steps of the complete checkpoints, oldest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdigit())


def save(folder: Path, model: Model, state: TrainState) -> None:
    """Writes a checkpoint of host arrays, and then deletes all but the newest `KEPT`."""
    backbone = model.frozen_backbone
    items = {
        "model": {
            "params": model.params,
            "statistics": model.statistics,
            "rule": model.rule,
            "standardiser": model.standardiser,
            "frozen_backbone": backbone.variables if backbone else {},
        },
        "training": serialization.to_state_dict(state) | {"params": {}, "statistics": {}},
    }
    policy = ocp.training.preservation_policies.LatestN(KEPT)
    path = folder / str(int(state.step))
    try:
        with ocp.training.Checkpointer(
            folder.resolve(), preservation_policy=policy, cleanup_tmp_directories=True
        ) as checkpointer:
            checkpointer.save_checkpointables(
                int(state.step),
                {name: _without_empty_branches(item) for name, item in items.items()},
                force=True,
                custom_metadata={"format_version": FORMAT_VERSION},
            )
        if hosts.is_first():
            files.write_text(path / CHECKSUMS, files.json_text(_checksums(path)))
    # TensorStore, which writes for Orbax, reports the system's errors as ValueError.
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot write the checkpoint {path}. The one before it is untouched. If the disk is "
            f"full, free some space and repeat the command. The cause: {_first_line(error)}"
        ) from error


def load(folder: Path, items: Sequence[str]) -> tuple[int, Arrays]:
    """The step and the named items of the newest checkpoint that can be read."""
    for step in reversed(saved_steps(folder)):
        path = folder.resolve() / str(step)
        try:
            _verify(path)
            return step, ocp.load_checkpointables(path, dict.fromkeys(items))
        # Orbax reports damage through many kinds of exception, the bare `Exception` among them.
        except Exception as error:
            logger.warning("The checkpoint %s is damaged: %s", path, _first_line(error))
    raise UserError(
        f"{folder} holds no readable checkpoint. Restore it from a copy, or train in a new folder."
    )


def set_aside_after(folder: Path, step: int) -> None:
    """Moves the checkpoints that `load` passed over, lest they count among the `KEPT`."""
    for later in saved_steps(folder):
        if later > step:
            aside = folder.with_name(f"damaged_checkpoint_{later}")
            shutil.rmtree(aside, ignore_errors=True)
            (folder / str(later)).rename(aside)


def restore_state(template: TrainState, items: Arrays) -> TrainState:
    """The saved state, in the structure of a fresh one."""
    flat = traverse_util.flatten_dict(serialization.to_state_dict(template), keep_empty_nodes=True)
    saved = traverse_util.flatten_dict(items["model"] | items["training"])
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


def _checksums(path: Path) -> dict[str, str]:
    found = {}
    for file in filter(Path.is_file, sorted(path.rglob("*"))):
        with file.open("rb") as content:
            found[file.relative_to(path).as_posix()] = hashlib.file_digest(content, "sha256")
    return {name: digest.hexdigest() for name, digest in found.items()}


def _verify(path: Path) -> None:
    """A checkpoint is complete before its checksums are written, so it may lack them."""
    if (path / CHECKSUMS).exists():
        found = _checksums(path)
        for name, checksum in json.loads((path / CHECKSUMS).read_bytes()).items():
            if found.get(name) != checksum:
                raise ValueError(f"{name} is missing or has changed.")


def _first_line(error: Exception) -> str:
    return textwrap.shorten(str(error).partition("\n")[0], 200)


def _without_empty_branches(tree: Any) -> Arrays:
    flat = traverse_util.flatten_dict(tree)
    return traverse_util.unflatten_dict({path: np.asarray(leaf) for path, leaf in flat.items()})
