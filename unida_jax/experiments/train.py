"""One whole run: config → plan → training → predictions, scores and report in its folder."""

import contextlib
import functools
import logging
from pathlib import Path

from unida_jax.config import ConfigLike
from unida_jax.errors import UserError
from unida_jax.platform import hosts
from unida_jax.reporting.page import render_report
from unida_jax.runs.fitting import fit
from unida_jax.runs.folder import RunFolder, local_folder
from unida_jax.runs.planning import Planner, RunPlan
from unida_jax.runs.request import Request
from unida_jax.runs.run import Run, load
from unida_jax.runs.writer import RunWriter
from unida_jax.training import devices

logger = logging.getLogger(__name__)


def train(config: ConfigLike, workdir: str | Path | None = None) -> Run:
    """Trains a run, resumes it, or opens it if it has finished. Without `workdir` nothing is saved.

    `config` is a config, a mapping of fields, a shipped config's name or a file's path. If
    `workdir` holds a run, each field that `config` leaves unset keeps that run's value.
    """
    folder = None if workdir is None else RunFolder(local_folder(workdir))
    request = Request.of(config)
    hosts.connect()
    if folder and (earlier := folder.earlier_run()):
        request = request.continuing(earlier.config)
    plan = Planner().plan(request)
    plan.warn()
    return carry_out(plan, RunWriter(folder)) if folder else _complete(plan, None, resume=False)


def carry_out(plan: RunPlan, writer: RunWriter) -> Run:
    """Does what the folder still lacks of a planned run."""
    folder, description = writer.folder, plan.description
    with writer.claim(description) as earlier:
        if earlier and earlier.code is None and description.code:
            logger.warning(
                "%s has no record of the code of %s, so that is taken to be unchanged.",
                *(folder.path, ", ".join(description.code)),
            )
        if folder.has_result_of(description) and folder.has_outputs(description.config.steps):
            # If the last checkpoint or the weights are damaged, training mends that or says so.
            with contextlib.suppress(UserError):
                if (run := load(folder.path)).result:
                    logger.info("%s has already finished.", folder.path)
                    return run
        return _complete(plan, writer, resume=earlier is not None)


def _complete(plan: RunPlan, writer: RunWriter | None, resume: bool) -> Run:
    task = plan.data.task
    with devices.numerics(plan.description.config.precision):
        fitted = fit(plan, writer, resume)
        run, features = fitted.run, fitted.embed("target")
        predictions = run.model.predict(task.target.paths, features)
        run.result = run.summarise(predictions, task.target_labels, task.skipped)
        if writer and hosts.is_first():
            page = render_report(
                description=run.description,
                result=run.result,
                history=run.history,
                task=task,
                predictions=predictions,
                features=features,
                embed_source=functools.partial(fitted.embed, "source"),
            )
            writer.finish(predictions, page, run.result)
    return run
