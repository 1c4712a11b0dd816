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
from unida_jax.data.splits import ClassSplit
from unida_jax.data.task import Task, load_inputs, load_target
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import Predictions
from unida_jax.methods import combination, registry
from unida_jax.methods.base import Setting
from unida_jax.methods.context import Arrays
from unida_jax.models.backbones import build_backbone
from unida_jax.models.memory import reuse_freed_memory
from unida_jax.training import checkpoints, devices, resolution, run_folder
from unida_jax.training.extractor import Extractor
from unida_jax.training.feature_cache import FrozenBackbone
from unida_jax.training.history import Row, read_history
from unida_jax.training.model import Model


@dataclass(eq=False, repr=False)
class Run:
    """Predicts, embeds and evaluates. It needs neither its training data nor its add-ons' code."""

    description: run_folder.Description
    model: Model
    step: int
    workdir: Path | None = None
    result: dict[str, Any] | None = None
    """The content of result.json, once training has finished."""
    rows: list[Row] | None = None

    def __repr__(self) -> str:
        return f"Run({self.description['method']}, step {self.step}, workdir={self.workdir})"

    @property
    def config(self) -> ConfigDict:
        """The resolved config."""
        return get_config({name: x for name, x in self.description.items() if name != "run"})

    @property
    def classes(self) -> tuple[str, ...]:
        """The source classes."""
        return tuple(self.model.classes)

    @property
    def history(self) -> list[Row]:
        """The rows of metrics.jsonl."""
        if self.rows is None:
            self.rows = read_history(self.workdir, self.step) if self.workdir else []
        return self.rows

    def embed(self, images: Any, **reading: Any) -> Float[np.ndarray, "n dim"]:
        """The features that the method sees. The arguments are those of `predict`."""
        with devices.numerics(self.description["precision"]):
            return self.model.embed(self._read(images, **reading))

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
        return self._predict(self._read(images, **reading), threshold)

    def evaluate(self, target: str | Path | None = None, **fields: Any) -> dict[str, Any]:
        """Predicts and scores the run's target again, or another one.

        `fields` replace those of the config that say how to read the data, such as `data_dir`.
        """
        config = get_config(self.config, **fields)
        if target is None:
            task = self.read_task(**fields)
            if task.classes != self.classes:
                raise UserError(
                    "The source's classes have changed since training. Name the target to "
                    "evaluate, as in --target=FOLDER."
                )
            domain, labels, skipped = task.target, task.target_labels, task.skipped
        else:
            split = {role: tuple(x) for role, x in self.description["run"]["split"].items()}
            domain, labels, skipped = load_target(
                str(target),
                benchmark=config.benchmark,
                data_dir=resolution.data_dir(config),
                classes=self.classes,
                split=ClassSplit(**split),
                root=fields.get("target_root"),
                skip_unreadable=config.skip_unreadable,
            )
        return self.summarise(self._predict(domain), labels, skipped)

    def read_task(self, **fields: Any) -> Task:
        """The run's source and target, read again, with their labels."""
        return resolution.read_task(get_config(self.config, **fields))

    def summarise(
        self,
        predictions: Predictions,
        labels: Int[np.ndarray, " n"] | None,
        skipped: tuple[str, ...],
    ) -> dict[str, Any]:
        """The content of result.json."""
        noise = [row["noise_rate"] for row in self.history if "noise_rate" in row]
        return predictions.scores(labels) | {
            "noise_rate": float(100 * np.mean(noise)) if noise else None,
            "rejected": float(100 * predictions.rejected.mean()),
            "threshold": predictions.threshold,
            "items": len(predictions),
            "labelled_items": 0 if labels is None else int((labels >= 0).sum()),
            "skipped": list(skipped),
            "method": self.description["method"],
            "oracle": self.description["run"]["oracle"],
            "step": self.step,
        }

    def _read(self, images: Any, **reading: Any) -> Domain:
        return load_inputs(images, data_dir=resolution.data_dir(self.config), **reading)

    def _predict(self, domain: Domain, threshold: float | None = None) -> Predictions:
        with devices.numerics(self.description["precision"]):
            return self.model.predict(domain.paths, self.model.embed(domain), threshold)


def load(workdir: str | Path) -> Run:
    """Opens a run folder at its newest readable checkpoint."""
    reuse_freed_memory()
    folder = Path(workdir).expanduser()
    description = run_folder.read_description(folder)
    devices.cache_compilations()
    step, items = checkpoints.load(folder / run_folder.CHECKPOINTS, ["model"])
    model = build_model(description, items["model"])
    return Run(description, model, step, folder, run_folder.read_result(folder, step))


def build_model(description: run_folder.Description, arrays: Arrays) -> Model:
    """A model from config.json's content and a checkpoint's "model" item."""
    facts, name = description["run"], description["method"].split("+")[0]
    if name not in registry.METHODS:
        raise UserError(
            f"This run uses the method {name!r}, which is not registered. Import the code that "
            "defines it first; on the command line, name that file with --config."
        )
    setting = Setting(**facts["setting"])
    method = combination.build(registry.METHODS[name], setting, description["options"])
    extractor = backbone = None
    if facts["architecture"]:
        precision = description["precision"]
        module = build_backbone(facts["architecture"], precision)
        extractor = Extractor(module, precision, description["image_size"], description["flip"])
        if setting.frozen:
            digest = facts["pretrained"]["digest"]
            backbone = FrozenBackbone(extractor, arrays["frozen_backbone"], digest, setting.width)
    parts = {part: x for part, x in arrays.items() if part != "frozen_backbone"}
    return Model(method, facts["classes"], extractor, backbone, **parts)
