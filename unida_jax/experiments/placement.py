"""Plans a sweep's jobs, and finds each one's folder: that of the same run, or a new one."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from unida_jax.errors import UserError
from unida_jax.experiments.grid import Job
from unida_jax.hashing import json_digest
from unida_jax.runs.description import RunDescription
from unida_jax.runs.folder import RunFolder, find_runs
from unida_jax.runs.planning import Planner, RunPlan


class Placed(NamedTuple):
    """A job that can run."""

    plan: RunPlan
    folder: RunFolder


class Unusable(NamedTuple):
    """A job whose data or weights cannot be read."""

    name: str
    problem: str


def place_jobs(jobs: Sequence[Job], workdir: Path) -> list[Placed | Unusable]:
    """One entry for each job. Jobs that are the same run get the same entry."""
    planner, stored = Planner(), collections.defaultdict(list)
    for folder, run in find_runs(workdir):
        for key in (_content_key(run), _request_key(run)):
            stored[key].append((folder, run))
    problems: dict[tuple, str | None] = {}
    placed: dict[tuple, Placed] = {}

    def place(job: Job) -> Placed | Unusable:
        request = job.request
        if (
            inputs := (request.task_spec, request["backbone"], request["pretrained"])
        ) not in problems:
            problems[inputs] = _problem(planner, job)
        if problem := problems[inputs]:
            name = "{method} on {source}:{target}, seed {seed}".format_map(request)  # type: ignore[arg-type]
            return Unusable(name, problem)
        plan = planner.plan(request)
        key = (*_request_key(plan.description), plan.description.config.precision)
        if key not in placed:
            placed[key] = find(job, plan)
        return placed[key]

    def find(job: Job, plan: RunPlan) -> Placed:
        run = plan.description
        for folder, _ in stored[_content_key(run)]:
            return Placed(plan, folder)
        # The same request may have met other defaults, or other data, which training refuses.
        for folder, earlier in stored[_request_key(run)]:
            continued = planner.plan(job.request.continuing(earlier.config))
            now = continued.description.settings
            if all(now.get(name) == value for name, value in earlier.settings.items()):
                return Placed(continued, folder)
        return Placed(plan, RunFolder(_new_folder(workdir, run, job.varied)))

    return [place(job) for job in jobs]


def _problem(planner: Planner, job: Job) -> str | None:
    try:
        planner.inputs(job.request)
    except UserError as error:
        return str(error)
    return None


def _content_key(run: RunDescription) -> tuple:
    return json_digest(dict(run.identity)), run.config.steps, run.target_listing


def _request_key(run: RunDescription) -> tuple:
    variant = {name: x for name, x in run.variant.items() if name != "precision"}
    return json_digest(variant), run.config.source, run.config.target, run.config.seed


def _new_folder(workdir: Path, run: RunDescription, varied: Sequence[str]) -> Path:
    config = run.config
    key = json_digest({**run.variant, "precision": config.precision})[:8]
    shown = [f"{n}={run.settings[n]}" for n in varied if n != "method" and n in run.settings]
    fresh = workdir / f"{_file_name(','.join([config.method, *shown]))}-{key}"
    task = f"{_domain_name(config.source)}-{_domain_name(config.target)}"
    # An earlier sweep may have varied other fields, and so have named the folder otherwise.
    return min(workdir.glob(f"*-{key}"), default=fresh) / task / f"seed{config.seed}"


def _domain_name(domain: str) -> str:
    if domain.isidentifier():
        return domain
    return f"{_file_name(PurePath(domain).stem)}.{json_digest(domain)[:8]}"


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9+=,.-]+", "_", text).lstrip(".")[:100]
