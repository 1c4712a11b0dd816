"""One whole run: training, and then the predictions, scores and report in its folder."""

import functools
import logging
from pathlib import Path

import numpy as np

from unida_jax import files
from unida_jax.config import ConfigLike, get_config
from unida_jax.evaluation.predictions import Predictions
from unida_jax.models.memory import reuse_freed_memory
from unida_jax.reporting.page import render_report
from unida_jax.training import devices, hosts, resolution, run_folder, trainer
from unida_jax.training.run import Run, load

logger = logging.getLogger(__name__)


def train(config: ConfigLike, workdir: str | Path | None = None) -> Run:
    """Trains a run, resumes it, or opens it if it has finished. Without `workdir` nothing is saved.

    `config` is a config, a mapping of fields, a shipped config's name or a file's path.
    """
    reuse_freed_memory()
    hosts.connect()
    checked = resolution.check(get_config(config))
    task = resolution.read_task(checked)
    if workdir is None:
        return _complete(trainer.make_plan(checked, task), None, resume=False)

    folder = Path(workdir).expanduser()
    with run_folder.claim(folder):
        earlier = run_folder.earlier_run(folder)
        plan = trainer.make_plan(checked, task, earlier)
        if earlier:
            run_folder.check_same_run(folder, earlier, plan.description)
            # If the last checkpoint is damaged, an earlier one loads, which has no result.
            finished = run_folder.is_finished(folder, plan.description, plan.config.steps)
            if finished and (run := load(folder)).result:
                logger.info("%s has already finished.", folder)
                return run
        return _complete(plan, folder, resume=earlier is not None)


def _complete(plan: trainer.Plan, folder: Path | None, resume: bool) -> Run:
    task = plan.task
    with devices.numerics(plan.config.precision):
        run, embed = trainer.fit(plan, folder, resume)
        features = embed("target")
        predictions = run.model.predict(task.target.paths, features)
        run.result = run.summarise(predictions, task.target_labels, task.skipped)
        if folder and hosts.is_first():
            predictions.write_csv(folder / run_folder.PREDICTIONS)
            _write_groups(folder / run_folder.GROUPS, predictions)
            page = render_report(
                description=run.description,
                result=run.result,
                history=run.history,
                task=task,
                predictions=predictions,
                features=features,
                embed_source=functools.partial(embed, "source"),
            )
            files.write_text(folder / run_folder.REPORT, page)
            files.write_text(folder / run_folder.RESULT, files.json_text(run.result))
    return run


def _write_groups(path: Path, predictions: Predictions) -> None:
    if predictions.group is not None:
        unknown = np.flatnonzero(predictions.rejected).tolist()
        rows = [(predictions.path[row], int(predictions.group[row])) for row in unknown]
        files.write_csv(path, files.csv_text([("path", "group"), *rows]))
