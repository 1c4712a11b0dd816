"""A run's folder: its description in config.json, and the guards against mixing two runs."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

import unida_jax
from unida_jax import files
from unida_jax.config import flatten
from unida_jax.data.task import Task
from unida_jax.errors import UserError
from unida_jax.methods.combination import Combination
from unida_jax.models.backbones import Backbone
from unida_jax.training import hosts
from unida_jax.training.checkpoints import FORMAT_VERSION, saved_steps

DESCRIPTION = "config.json"
CHECKPOINTS = "checkpoints"
RESULT = "result.json"
PREDICTIONS = "predictions.csv"
GROUPS = "unknown_groups.csv"
REPORT = "report.html"
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "ott-jax", "orbax-checkpoint", "numpy", "pillow")
# These may change within a run. Paths may, since the content behind them is compared instead.
_FREE = {"steps", "eval_every", "checkpoint_every", "progress", "skip_unreadable", "pretrained"}
_FREE |= {"data_dir", "source", "target", "source_root", "target_root"}

Description = dict[str, Any]


def describe(
    config: ConfigDict,
    requested: ConfigDict,
    task: Task,
    ordered: Task,
    combination: Combination,
    backbone: Backbone | None,
) -> Description:
    """The content of config.json: the resolved fields, and under "run" what they led to."""
    data = {
        "source_size": len(task.source),
        "source_content": ordered.source.fingerprint,
        "source_labels": _digest(ordered.source_labels.tolist()),
        "target_size": len(task.target),
        "target_content": ordered.target.fingerprint,
    }
    labels = None if task.target_labels is None else task.target_labels.tolist()
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    facts = {
        "format_version": FORMAT_VERSION,
        "requested": flatten(requested),
        "notes": task.notes,
        "classes": task.classes,
        "split": dataclasses.asdict(task.split),
        "data": data,
        "target_listing": _digest(
            [list(task.target.paths), task.target.fingerprint, task.skipped, labels]
        ),
        "setting": dataclasses.asdict(combination.method.setting),
        "oracle": combination.needs_oracle(),
        "architecture": backbone and backbone.architecture,
        "pretrained": backbone and backbone.origin,
        "versions": {"unida_jax": unida_jax.__version__, **versions},
    }
    return json.loads(json.dumps(config.to_dict() | {"run": facts}))


def read_description(folder: Path) -> Description:
    """A run's config.json."""
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["run"]["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder} is not a run folder: it has no {DESCRIPTION} that training wrote. Give the "
            "--workdir of a run, or for a new run an empty folder."
        ) from error
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade unida_jax."
        )
    return description


def read_result(folder: Path, step: int) -> dict[str, Any] | None:
    """The content of result.json, if the run finished at that step."""
    try:
        result = json.loads((folder / RESULT).read_bytes())
    except (FileNotFoundError, ValueError):  # The same command writes it again.
        return None
    return result if result["step"] == step else None


def is_finished(folder: Path, now: Description, steps: int | None = None) -> bool:
    """Whether the folder has a result for the data of `now`, by default after its own steps.

    Renamed or relabelled target files leave the model valid, but not the outputs.
    """
    try:
        earlier = read_description(folder)
    except UserError:
        return False
    same = all(earlier["run"][x] == now["run"][x] for x in ("data", "classes", "target_listing"))
    return same and bool(read_result(folder, earlier["steps"] if steps is None else steps))


def begin(folder: Path, description: Description) -> None:
    """Marks the run as unfinished: result.json is the last file that a run writes."""
    (folder / RESULT).unlink(missing_ok=True)
    files.write_text(folder / DESCRIPTION, files.json_text(description))


def check_hosts_agree(description: Description, step: int) -> None:
    """Refuses hosts that would train different runs, or resume from different steps."""
    digests = hosts.gather(int(_digest(sorted(_identity(description).items()))[:7], 16), step)
    if (digests != digests[0]).any():
        raise UserError(
            "The hosts differ in their config, data or checkpoint. Start the same command on each, "
            "with the same data and a workdir that they all share."
        )


def earlier_run(folder: Path) -> Description | None:
    """The description of the run that `folder` can resume. Refuses to overwrite other files."""
    ours = (DESCRIPTION, CHECKPOINTS, RESULT, PREDICTIONS, GROUPS, REPORT, "metrics.jsonl")
    if not any((folder / name).exists() for name in ours):
        return None
    description = read_description(folder)
    has_work = saved_steps(folder / CHECKPOINTS) or (folder / RESULT).exists()
    return description if has_work else None


def check_same_run(folder: Path, earlier: Description, now: Description) -> None:
    """Refuses a config or data other than those that the folder was started with."""
    before, after = _identity(earlier), _identity(now)
    differences = [
        f"  {name}: {before.get(name)} there, {after.get(name)} now"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    if differences:
        raise UserError(
            "\n".join([f"{folder} holds a different run:", *differences])
            + "\nChoose another workdir, or go back to those settings and data."
        )


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Holds the folder against other processes. The system frees it if this one dies."""
    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.is_first():
                held.enter_context(_lock(folder))
        yield
        hosts.gather(0)  # The others must not go on to read what the first is still writing.


def _identity(description: Description) -> dict[str, Any]:
    facts = description["run"]
    fields = {name: x for name, x in description.items() if name not in {*_FREE, "run"}}
    weights = (facts["pretrained"] or {}).get("digest")
    return flatten(fields) | facts["data"] | {"classes": facts["classes"], "pretrained": weights}


def _lock(folder: Path) -> contextlib.AbstractContextManager:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout as error:
        raise UserError(
            f"Another process is training in {folder}. Wait for it, or choose another workdir."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot use {folder} as the workdir: {error.strerror}.") from error


def _digest(content: Any) -> str:
    return files.json_digest(content, 32)
