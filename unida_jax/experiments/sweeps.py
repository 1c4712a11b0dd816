"""Many runs in one folder: tasks × methods × seeds × any other fields."""

import contextlib
import logging
import traceback
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from unida_jax import files
from unida_jax.config import ConfigLike, get_config
from unida_jax.errors import UserError
from unida_jax.experiments.grid import Job, find_tasks, list_jobs
from unida_jax.experiments.single import train
from unida_jax.models.memory import reuse_freed_memory
from unida_jax.reporting.records import Task
from unida_jax.training import hosts, resolution, run_folder, trainer

logger = logging.getLogger(__name__)

ERROR_FILE = "error.txt"
# Each run leaves programs mapped in memory, and Linux allows a process only so many mappings.
# Dropped programs come back from the cache on disk.
_RUNS_BETWEEN_CLEARINGS = 10
_INPUT_FIELDS = ("benchmark", "source", "target", "split", "backbone", "pretrained")


def sweep(
    config: ConfigLike,
    workdir: str | Path,
    *,
    methods: Iterable[str] | None = None,
    seeds: Iterable[int | str] | None = None,
    tasks: Iterable[str | Task] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    shard: tuple[int, int] = (0, 1),
    **fields: Any,
) -> list[Path]:
    """Trains every combination that has not finished, and returns the folders of all.

    A run's failure does not stop the others; a `UserError` names the failed ones at the end.

    Args:
        methods: By default the config's, as with `seeds`.
        tasks: Pairs, or texts such as "amazon:webcam". By default all of the benchmark's, narrowed
            by a `source` or `target` among `fields`.
        grid: The values of other fields, by dotted name.
        shard: (i, n) takes the i-th of n disjoint shares, from 0.
        **fields: Replace the config's.
    """
    index, count = shard
    if not 0 <= index < count:
        raise UserError(f"There is no shard {index} of {count}. Number them from 0 to {count - 1}.")
    base, folder = get_config(config, **fields), Path(workdir).expanduser()
    axes = {"method": [base.method], "seed": [base.seed]}
    for name, values in [*(grid or {}).items(), ("method", methods), ("seed", seeds)]:
        if values is not None:
            axes[name] = as_list(values)
    pairs = find_tasks(base, None if tasks is None else as_list(tasks), fields)
    # Dealt before looking at what has finished, so that all jobs of an array agree on the shares.
    jobs = list_jobs(base, folder, pairs, axes)[index::count]
    return run_jobs(jobs, folder)


def run_jobs(jobs: Iterable[Job], folder: Path) -> list[Path]:
    """Trains the jobs that have not finished, and returns the folders of all."""
    reuse_freed_memory()
    hosts.connect()
    # Seed by seed, so that a table is whole as early as can be.
    jobs = sorted(jobs, key=lambda job: job.fields["seed"])
    folder.mkdir(parents=True, exist_ok=True)

    pending, failures = _inspect(jobs)
    finished = len(jobs) - len(pending) - len(failures)
    logger.info("Runs in %s: %d finished, %d to go.", folder, finished, len(pending))
    for number, job in enumerate(pending, 1):
        logger.info("[%d/%d] %s", number, len(pending), job.folder)
        if failure := _attempt(job):
            logger.error("It failed: %s", failure)
            failures[job.folder] = failure
        if number % _RUNS_BETWEEN_CLEARINGS == 0:
            jax.clear_caches()
    if failures:
        lines = "".join(f"\n  {path}: {why.splitlines()[0]}" for path, why in failures.items())
        raise UserError(
            f"{len(failures)} of {len(jobs)} runs failed:{lines}\nThe others have finished. Mend "
            "the cause and repeat the command, which tries only these again."
        )
    return [job.folder for job in jobs]


def as_list(values: Any) -> list[Any]:
    """Several values, or a single one, as a list."""
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _inspect(jobs: Sequence[Job]) -> tuple[list[Job], dict[Path, str]]:
    """The unfinished jobs, and those whose data or weights are unusable, each input read once."""
    inputs: dict[str, run_folder.Description | UserError] = {}
    pending, failures = [], {}
    for job in jobs:
        key = repr([x for name, x in job.fields.items() if name.partition(".")[0] in _INPUT_FIELDS])
        if key not in inputs:
            config = resolution.check(get_config(job.fields))
            try:
                inputs[key] = trainer.make_plan(config, resolution.read_task(config)).description
            except UserError as error:
                inputs[key] = error
        if isinstance(found := inputs[key], UserError):
            failures[job.folder] = str(found)
        elif not run_folder.is_finished(job.folder, found):
            pending.append(job)

    problems = dict.fromkeys(failures.values())
    if failures and len(failures) == len(jobs):
        raise UserError("\n".join(problems))
    for problem in problems:
        logger.error("Some runs cannot start: %s", problem)
    return pending, failures


def _attempt(job: Job) -> str | None:
    """Trains one run, and says why if that fails."""
    log = job.folder / ERROR_FILE
    try:
        train(job.fields, job.folder)
        log.unlink(missing_ok=True)
    except Exception as error:
        with contextlib.suppress(OSError):
            files.write_text(log, traceback.format_exc())
        return str(error) if isinstance(error, UserError) else f"{error!r:.300}; see {ERROR_FILE}"
    return None
