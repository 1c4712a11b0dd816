"""The one writer of a run's folder, and its guards against mixing two runs."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from clu import parameter_overview

from unida_jax import files
from unida_jax.errors import UserError
from unida_jax.evaluation.result import Result
from unida_jax.hashing import json_digest
from unida_jax.platform import hosts
from unida_jax.platform.folders import plain_name
from unida_jax.runs import checkpoints, frozen_weights
from unida_jax.runs import folder as names
from unida_jax.runs.description import RunDescription
from unida_jax.runs.folder import MetricsRow, RunFolder
from unida_jax.runs.formats import FORMAT_VERSION
from unida_jax.runs.planning import RunPlan
from unida_jax.runs.review import Review
from unida_jax.runs.snapshot import roll_back
from unida_jax.training.model import Model
from unida_jax.training.state import TrainState

SHARED_WEIGHTS = "weights"


@dataclass(frozen=True)
class RunWriter:
    """Every host calls each method, and the first host writes.

    Attributes:
        sweep: The folder of the sweep that this run is in, if any. There frozen runs share their
            backbone, and end with a checkpoint that holds only what predicting needs.
    """

    folder: RunFolder
    sweep: Path | None = None

    @contextlib.contextmanager
    def claim(self) -> Iterator[RunDescription | None]:
        """Holds the folder against other processes, and gives the run that is in it.

        The system frees the folder if this process dies.
        """
        with contextlib.ExitStack() as held:
            with hosts.together():
                if hosts.is_first():
                    held.enter_context(self._lock())
                    roll_back(self.folder)
            yield self.folder.earlier_run()
            hosts.gather(0)  # The others must not go on to read what the first is still writing.

    def drop_checkpoints(self) -> None:
        """For an update, whose data the stored rule does not fit."""
        with hosts.together():
            for step in self.folder.saved_steps() if hosts.is_first() else ():
                shutil.rmtree(self.folder.path / names.CHECKPOINTS / str(step))

    def keep_weights(self, plan: RunPlan) -> None:
        """Writes a frozen run's backbone."""
        # An update leaves checking the file, which takes a second, to whoever loads it.
        is_kept = (
            self.folder.path / names.STAND_IN / names.CHECKPOINTS / frozen_weights.FILE
        ).exists()
        with hosts.together():
            if (
                hosts.is_first()
                and plan.backbone
                and plan.description.config.frozen
                and not is_kept
            ):
                shared = self.sweep / SHARED_WEIGHTS if self.sweep else None
                weights = plan.backbone.origin["digest"]
                frozen_weights.write(self.folder, plan.backbone.variables, weights, shared)

    def begin(self, plan: RunPlan, state: TrainState, sound_step: int) -> None:
        """Marks the run as unfinished: result.json is the last file that a run writes.

        Checkpoints after `sound_step` are damaged, and must not count among those that are kept.
        """
        _check_hosts_agree(plan.description, sound_step)
        if not hosts.is_first():
            return
        path = self.folder.path
        for step in self.folder.saved_steps():
            if step > sound_step:
                aside = path / f"damaged_checkpoint_{step}"
                shutil.rmtree(aside, ignore_errors=True)
                (path / names.CHECKPOINTS / str(step)).rename(aside)
        (path / names.RESULT).unlink(missing_ok=True)
        content = plan.description.to_json()
        content["run"]["format_version"] = FORMAT_VERSION
        self._write(names.DESCRIPTION, files.json_text(content))
        overview = parameter_overview.get_parameter_overview(state.params, include_stats=False)
        self._write(names.PARAMETERS, overview + "\n")
        (path / names.CODE).unlink(missing_ok=True)
        if plan.code:
            parts = (f"# ==== {name} ====\n\n{text}" for name, text in plan.code.items())
            self._write(names.CODE, "\n\n".join(parts))

    def save(self, model: Model, state: TrainState, is_last: bool) -> None:
        """Writes a checkpoint."""
        resumable = not (is_last and self.sweep and model.method.setting.frozen)
        if hosts.gather(int(state.step) in self.folder.saved_steps())[0, 0]:
            return  # Only a sweep's run that trains again from its start meets its own checkpoint.
        checkpoints.save(self.folder, model, state, resumable)

    def restart_metrics(self, rows: Sequence[MetricsRow]) -> None:
        """Drops the rows of metrics.jsonl that are about to be produced again."""
        self._write(names.METRICS, _lines(rows))

    def add_metrics(self, rows: Sequence[MetricsRow]) -> None:
        """Appends to metrics.jsonl."""
        if hosts.is_first():
            with (self.folder.path / names.METRICS).open("a") as file:
                file.write(_lines(rows))

    @contextlib.contextmanager
    def events(self, step: int) -> Iterator[Any]:
        """TensorBoard's writer for the steps after `step`, on the first host."""
        if not hosts.is_first():
            yield None
            return
        from unida_jax.runs.events import Events

        with contextlib.closing(Events(self.folder.path / names.EVENTS, step)) as writer:
            yield writer

    def finish(self, review: Review, report: str, result: Result) -> None:
        """Writes the outputs. Only the first host calls this."""
        predictions = review.predictions
        review.ledger.write(self.folder)
        files.write_csv(self.folder.path / names.PREDICTIONS, predictions.csv_text())
        unchecked = [row for row in review.spot_check if not predictions.answered[row]]
        for name, rows in ((names.QUESTIONS, review.questions), (names.SPOT_CHECK, unchecked)):
            files.write_csv(self.folder.path / name, predictions[rows].questions_csv_text())
        if predictions.group is not None:
            files.write_csv(self.folder.path / names.GROUPS, predictions.groups_csv_text())
        self._write(names.REPORT, report)
        self._write(names.RESULT, files.json_text(result))

    def _write(self, name: str, text: str) -> None:
        if hosts.is_first():
            files.write_text(self.folder.path / name, text)

    def check_same_run(self, earlier: RunDescription, run: RunDescription) -> None:
        """Refuses a run that is not `earlier`, carried on."""
        path = self.folder.path
        if differences := run.differences(earlier):
            lines = "".join(f"\n  {line}" for line in differences)
            changed_code = any(line.startswith("code.") for line in differences) and earlier.code
            hint = f" The code that it ran is in {path / names.CODE}." if changed_code else ""
            raise UserError(
                f"{path} holds a different run:{lines}\nChoose another workdir, or go back to "
                f"those settings and data.{hint}"
            )

    def _lock(self) -> contextlib.AbstractContextManager:
        path = self.folder.path
        try:
            path.mkdir(parents=True, exist_ok=True)
            with plain_name(path):  # It fails now, if at all, and not at the first checkpoint.
                return filelock.FileLock(path / ".lock").acquire(timeout=0)
        except filelock.Timeout as error:
            raise UserError(
                f"Another process is training in {path}. Wait for it, or choose another workdir."
            ) from error
        except OSError as error:
            raise UserError(f"Cannot use {path} as the workdir: {error.strerror}.") from error


def _check_hosts_agree(run: RunDescription, step: int) -> None:
    found = hosts.gather(int(json_digest(dict(run.identity))[:7], 16), step)
    if (found != found[0]).any():
        raise UserError(
            "The hosts differ in their config, data or checkpoint. Start the same command on each, "
            "with the same data and a workdir that they all share."
        )


def _lines(rows: Sequence[Mapping[str, float]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
