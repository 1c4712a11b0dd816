"""The runs below a folder, as a table sees them. Reading them needs no JAX."""

import collections
import dataclasses
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from unida_jax.config import flatten
from unida_jax.data.benchmarks import UNOFFICIAL
from unida_jax.data.image_folders import sub_folders
from unida_jax.files import json_digest

logger = logging.getLogger(__name__)

NOT_SETTINGS = {
    *("source", "target", "seed", "data_dir", "source_root", "target_root"),
    *("skip_unreadable", "eval_every", "checkpoint_every", "progress"),
}
"""The task, the seed, and the fields that cannot change a score on the same data."""
_IMAGE_FIELDS = ("backbone", "pretrained", "image_size", "flip")

Task = tuple[str, str]


@dataclasses.dataclass(frozen=True)
class Record:
    """One run.

    Attributes:
        settings: What runs must share to be averaged. Fields left to the recipe are not among them,
            since recipes depend on the task's size.
        resolved: What runs of one task must share besides.
        official: False if a benchmark's domain had other than its official number of images.
        result: None if the run is unfinished.
    """

    folder: Path
    task: Task
    seed: int
    settings: Mapping[str, Any]
    resolved: Mapping[str, Any]
    roles: Mapping[str, Sequence[str]]
    oracle: bool
    official: bool
    result: Mapping[str, Any] | None


def read_records(folder: Path) -> list[Record]:
    """Every run at any depth, in the order of their folders' names."""
    records = []
    for path in _descriptions(folder, set()):
        try:
            description = json.loads(path.read_bytes())
            if isinstance(description, dict) and "run" in description:
                records.append(_record(path.parent, description))
        except (OSError, ValueError, KeyError, TypeError) as error:
            logger.warning("Left out %s, whose files cannot be read: %r.", path.parent, error)
    return records


def group_alike(records: Sequence[Record]) -> list[list[Record]]:
    """Sets of runs that differ only in task and seed. Their settings say what sets them apart."""
    groups = []
    for group in _by_settings(records):
        first: dict[Task, Mapping[str, Any]] = {}
        disputed = set()
        for record in group:
            ours, theirs = record.resolved, first.setdefault(record.task, record.resolved)
            disputed |= {name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)}
        groups += _by_settings([_pin(record, sorted(disputed)) for record in group])
    return groups


def digest(content: Any) -> str:
    """A short name for any JSON content."""
    return json_digest(content, 8)


def _pin(record: Record, names: Sequence[str]) -> Record:
    pinned = {name: record.resolved.get(name) for name in names}
    return dataclasses.replace(record, settings={**record.settings, **pinned})


def _by_settings(records: Sequence[Record]) -> list[list[Record]]:
    groups = collections.defaultdict(list)
    for record in records:
        groups[json.dumps([record.settings, record.oracle], sort_keys=True)].append(record)
    return list(groups.values())


def _descriptions(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    if (path := folder / "config.json").is_file():
        yield path
    for child in sub_folders(folder):
        if not (child.name in ("checkpoints", "tensorboard") and path.is_file()):
            yield from _descriptions(child, seen)


def _record(folder: Path, description: Mapping[str, Any]) -> Record:
    facts = description["run"]
    ignored = {"run", *NOT_SETTINGS, *(() if facts["architecture"] else _IMAGE_FIELDS)}
    resolved = flatten({name: x for name, x in description.items() if name not in ignored})
    chosen = {name for name, value in facts["requested"].items() if value is not None}
    # The machine chooses the precision, and an extended run keeps its first horizon.
    chosen.add("precision")
    if resolved["horizon"] != max(1, resolved["steps"]):
        chosen |= {"steps", "horizon"}
    settings = {name: value for name, value in resolved.items() if name in chosen}
    settings["version"] = facts["versions"]["unida_jax"]
    # Random weights differ by seed.
    if (weights := facts["pretrained"]) and weights["name"] != "none":
        settings["checksum"] = weights["digest"][:8]

    path = folder / "result.json"
    return Record(
        folder=folder,
        task=(description["source"], description["target"]),
        seed=description["seed"],
        settings=settings,
        resolved=resolved | {"data": digest([facts["data"], facts["split"]])},
        roles=facts["split"],
        oracle=facts["oracle"],
        official=not any(note.endswith(UNOFFICIAL) for note in facts["notes"]),
        result=json.loads(path.read_bytes()) if path.exists() else None,
    )
