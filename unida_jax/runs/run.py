"""A trained run, fresh or loaded from its folder."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from unida_jax.config import get_config
from unida_jax.data.domain import Domain
from unida_jax.data.task import Task, load_inputs, load_target
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.result import Result
from unida_jax.runs import checkpoints, frozen_weights
from unida_jax.runs.assembly import build_model, stored_method
from unida_jax.runs.description import RunDescription
from unida_jax.runs.folder import MetricsRow, RunFolder, local_folder
from unida_jax.runs.request import Request
from unida_jax.training import devices
from unida_jax.training.model import Model


@dataclass(eq=False, repr=False)
class Run:
    """Predicts, embeds and evaluates. It needs neither its training data nor its add-ons' code."""

    description: RunDescription
    model: Model
    step: int
    workdir: Path | None = None
    result: Result | None = None
    """The content of result.json, once training has finished."""
    rows: list[MetricsRow] | None = None

    def __repr__(self) -> str:
        return f"Run({self.description.config.method}, step {self.step}, workdir={self.workdir})"

    @property
    def config(self) -> ConfigDict:
        """The resolved config."""
        return get_config(self.description.config.fields)

    @property
    def classes(self) -> tuple[str, ...]:
        """The source classes."""
        return tuple(self.model.classes)

    @property
    def history(self) -> list[MetricsRow]:
        """The rows of metrics.jsonl."""
        if self.rows is None:
            self.rows = RunFolder(self.workdir).history(self.step) if self.workdir else []
        return self.rows

    def embed(self, images: Any, **reading: Any) -> Float[np.ndarray, "n dim"]:
        """The features that the method sees. The arguments are those of `predict`."""
        with devices.numerics(self.description.config.precision):
            return self.model.embed(self._read(images, **reading), store=False)

    def predict(self, images: Any, threshold: float | None = None, **reading: Any) -> Predictions:
        """Labels each item, or calls it unknown.

        Args:
            images: The path of a folder, an image, a list or an .npz file; a sequence of paths or
                PIL images; or an array of images or embeddings.
            threshold: Replaces the run's own. An item is unknown if its score is above it.
            **reading: `root`, the folder that a list's paths start from, and `skip_unreadable`.
        """
        if threshold is not None and math.isnan(threshold):
            raise UserError("The threshold must be a number, not NaN.")
        return self._predict(self._read(images, **reading), threshold, store=False)

    def evaluate(self, target: str | Path | None = None, **fields: Any) -> Result:
        """Predicts and scores the run's target again, or another one.

        `fields` replace those of the config that say how to read the data, such as `data_dir`.
        """
        if target is None:
            task = self.read_task(**fields)
            if task.classes != self.classes:
                raise UserError(
                    "The source's classes have changed since training. Name the target to "
                    "evaluate, as in --target=FOLDER."
                )
            domain, labels, skipped = task.target, task.target_labels, task.skipped
        else:
            request = Request.of(self.config, **fields)
            domain, labels, skipped = load_target(
                str(target),
                benchmark=request["benchmark"],
                data_dir=request.data_dir,
                classes=self.classes,
                split=self.description.split,
                root=fields.get("target_root"),
                skip_unreadable=request["skip_unreadable"],
            )
        return self.summarise(self._predict(domain, None, store=True), labels, skipped)

    def read_task(self, **fields: Any) -> Task:
        """The run's source and target, read again, with their labels."""
        return Request.of(self.config, **fields).task_spec.load()

    def summarise(
        self,
        predictions: Predictions,
        labels: Int[np.ndarray, " n"] | None,
        skipped: tuple[str, ...],
    ) -> Result:
        """The content of result.json."""
        noise = [row["noise_rate"] for row in self.history if "noise_rate" in row]
        groups = predictions.group
        return {
            **predictions.scores(labels),
            **self.model.verdict(predictions),
            "noise_rate": float(100 * np.mean(noise)) if noise else None,
            "rejected": float(100 * predictions.rejected.mean()),
            "threshold": predictions.threshold,
            "items": len(predictions),
            "labelled_items": 0 if labels is None else int((labels >= 0).sum()),
            "skipped": list(skipped),
            "method": self.description.config.method,
            "oracle": self.description.oracle,
            "step": self.step,
            "unknown_groups": None if groups is None else len(set(groups[predictions.rejected])),
            "suggested_names": {str(n): name for n, name in predictions.suggested_names.items()},
        }

    def _read(self, images: Any, **reading: Any) -> Domain:
        return load_inputs(images, data_dir=Path(self.description.config.data_dir), **reading)

    def _predict(self, domain: Domain, threshold: float | None, store: bool) -> Predictions:
        with devices.numerics(self.description.config.precision):
            return self.model.predict(domain.paths, self.model.embed(domain, store), threshold)


def load(workdir: str | Path) -> Run:
    """Opens a run folder at its newest checkpoint that is not damaged."""
    folder = RunFolder(local_folder(workdir))
    description = folder.description()
    method, checkpoint = stored_method(description), checkpoints.load(folder)
    variables = checkpoint.model.get("frozen_backbone")  # Where format 1 keeps it.
    if description.pretrained and description.config.frozen and not variables:
        variables = frozen_weights.read(folder, description.pretrained.digest)
    model = build_model(description, method, checkpoint.model, variables)
    return Run(description, model, checkpoint.step, folder.path, folder.result(checkpoint.step))
