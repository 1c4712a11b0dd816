"""Which runs a sweep asks for."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from unida_jax.data.benchmarks.catalogue import DomainPair, get_benchmark
from unida_jax.data.readers.inputs import check_data_dir, locate
from unida_jax.errors import UserError
from unida_jax.platform import folders
from unida_jax.runs.description import DISPLAY, LOCATIONS
from unida_jax.runs.request import Request


class Job(NamedTuple):
    """One run of a sweep, and the fields that the sweep varies."""

    request: Request
    varied: tuple[str, ...]


def list_jobs(
    base: ConfigDict, tasks: Sequence[DomainPair], axes: Mapping[str, Sequence[Any]]
) -> list[Job]:
    """Every combination, checked. `axes` has the values of "seed" and other fields."""
    for name, values in axes.items():
        if name in (*LOCATIONS, *DISPLAY):
            raise UserError(
                f"A sweep cannot vary {name}, which is no setting of a method. To vary the data, "
                "list it with --tasks."
            )
        if not values:
            raise UserError(f"The sweep has no values for {name}. Give at least one.")
    varied = tuple(name for name in axes if name != "seed")
    jobs = []
    for *values, (source, target), seed in itertools.product(
        *(axes[name] for name in varied), tasks, axes["seed"]
    ):
        fields = dict(zip(varied, values, strict=True), source=source, target=target, seed=seed)
        jobs.append(Job(Request.of(base, **fields), varied))
        jobs[-1].request.check()
    return jobs


def find_tasks(
    config: ConfigDict, tasks: Iterable[str | DomainPair] | None, fixed: Iterable[str]
) -> list[DomainPair]:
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


def _read_task(config: ConfigDict, task: str | DomainPair) -> DomainPair:
    benchmark = get_benchmark(config.benchmark) if config.benchmark else None
    data_dir = folders.data_dir(config.data_dir)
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
