"""Which runs a sweep consists of, and the folder of each."""

import itertools
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from ml_collections import ConfigDict

from unida_jax.config import OPEN_SECTIONS, default_fields, flatten, get_config
from unida_jax.data.benchmarks import get_benchmark
from unida_jax.data.inputs import check_data_dir, locate
from unida_jax.data.splits import Split
from unida_jax.errors import UserError
from unida_jax.methods import combination
from unida_jax.methods.base import Problem, Setting
from unida_jax.reporting.records import NOT_SETTINGS, Task, digest
from unida_jax.training import resolution

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One run of a sweep: every config field by its dotted name, and where it goes."""

    fields: Mapping[str, Any]
    folder: Path


def list_jobs(
    base: ConfigDict, workdir: Path, tasks: Sequence[Task], axes: Mapping[str, Sequence[Any]]
) -> list[Job]:
    """Every distinct combination, checked. `axes` has the values of "seed" and other fields."""
    axes = dict(axes)
    for name, values in axes.items():
        if name in NOT_SETTINGS - {"seed"}:
            raise UserError(
                f"A sweep cannot vary {name}, which is no setting of a method. To vary the data, "
                "list it with --tasks."
            )
        if not values:
            raise UserError(f"The sweep has no values for {name}. Give at least one.")
    seeds = [resolution.check(get_config(base, seed=seed)).seed for seed in axes.pop("seed")]

    jobs, folders, used = {}, dict[str, Path](), set[str]()
    for values in itertools.product(*axes.values()):
        config = resolution.check(get_config(base, **dict(zip(axes, values, strict=True))))
        if config.benchmark:
            get_benchmark(config.benchmark).class_split(Split(**config.split))
        fields = _applicable_fields(config)
        used |= fields.keys()
        key = _settings_key(fields)
        folder = folders.setdefault(key, _settings_folder(workdir, key, fields, axes))
        for (source, target), seed in itertools.product(tasks, seeds):
            place = folder / f"{_domain_name(source)}-{_domain_name(target)}" / f"seed{seed}"
            jobs[place] = Job(fields | {"source": source, "target": target, "seed": seed}, place)
    for name in {*flatten(base), *axes} - used:
        logger.warning("No method of this sweep has %s, so that is ignored.", name)
    return list(jobs.values())


def find_tasks(
    config: ConfigDict, tasks: Iterable[str | Task] | None, fixed: Iterable[str]
) -> list[Task]:
    """The tasks, in one spelling. By default, the benchmark's that share the `fixed` domains."""
    if tasks is not None:
        found = [_read_task(config, task) for task in tasks]
        if not found:
            raise UserError("The sweep has no tasks. Give at least one, as SOURCE:TARGET.")
        return found
    if not (config.source and config.target):
        raise UserError("The config names no data. Add it, as in --tasks=SOURCE:TARGET.")
    own = _read_task(config, (config.source, config.target))
    usual = get_benchmark(config.benchmark).tasks if config.benchmark else ()
    if not set(own) <= {domain for task in usual for domain in task}:
        return [own]
    ends = [end for end, name in enumerate(("source", "target")) if name in fixed]
    return [task for task in usual if all(task[end] == own[end] for end in ends)] or [own]


def _read_task(config: ConfigDict, task: str | Task) -> Task:
    benchmark = get_benchmark(config.benchmark) if config.benchmark else None
    data_dir = resolution.data_dir(config)
    check_data_dir(data_dir)

    def canonical(name: str) -> str:
        location = locate(name, benchmark, data_dir)
        return location.domain or str(location.path.absolute() if location.path else name)

    # Paths and tfds names may hold colons too, so the right one is where both sides exist.
    if isinstance(task, str):
        pairs = [(task[: mark.start()], task[mark.end() :]) for mark in re.finditer(":", task)]
    else:
        pairs = [task]
    problem = UserError(f"Write the task {task!r} as SOURCE:TARGET, such as amazon:webcam.")
    for source, target in pairs:
        try:
            return canonical(source), canonical(target)
        except UserError as error:
            problem = error
    raise problem


def _applicable_fields(config: ConfigDict) -> dict[str, Any]:
    """Without other methods' weights and options, so that varying those repeats no run."""
    options = combination.recipe(config.method, Problem()).options
    chosen = {name: value for name, value in config.options.items() if value is not None}
    weights = combination.combine(config.method, Setting(), {**options, **chosen}).weights()
    own = {*(f"options.{name}" for name in options), *(f"weights.{name}" for name in weights)}
    return {
        name: value
        for name, value in flatten(config).items()
        if name in own or name.partition(".")[0] not in OPEN_SECTIONS
    }


def _settings_key(fields: Mapping[str, Any]) -> str:
    """A hash that a later release's new fields, or writing 1 as 1.0, leave unchanged."""
    defaults = default_fields()
    return digest(
        {
            name: float(value) if isinstance(value, int) else value
            for name, value in fields.items()
            if name not in NOT_SETTINGS and value != defaults.get(name)
        }
    )


def _settings_folder(
    workdir: Path, key: str, fields: Mapping[str, Any], varied: Iterable[str]
) -> Path:
    """Found by the key alone, since an earlier sweep may have varied other fields."""
    shown = [f"{name}={fields[name]}" for name in varied if name != "method" and name in fields]
    fresh = workdir / f"{_file_name(','.join([fields['method'], *shown]))}-{key}"
    return min(workdir.glob(f"*-{key}"), default=fresh)


def _domain_name(domain: str) -> str:
    if domain.isidentifier():
        return domain
    return f"{_file_name(PurePath(domain).stem)}.{digest(domain)}"


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9+=,.-]+", "_", text).lstrip(".")[:100]
