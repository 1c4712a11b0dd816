"""The only part of training that holds target labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from unida_jax.data.task import Task
from unida_jax.errors import UserError
from unida_jax.evaluation.scores import noise_rate
from unida_jax.training.batches import Stretch
from unida_jax.training.model import Model
from unida_jax.training.step import Metrics

CURVES = ("h_score", "known_accuracy", "unknown_accuracy", "auroc")


@dataclass(frozen=True)
class Monitor:
    """Measures training from outside. Nothing flows back, except through `oracle`."""

    task: Task

    @property
    def has_labels(self) -> bool:
        """Whether the target can be scored."""
        return self.task.target_labels is not None

    def oracle(self) -> dict[str, Bool[np.ndarray, " n"]]:
        """For each domain's items, whether their class is common."""
        task = self.task
        if task.target_labels is None or (task.target_labels < 0).any():
            raise UserError(
                "An oracle needs a label for every target item. Label them, or turn the oracle off."
            )
        common = [task.classes.index(name) for name in task.split.common]
        return {
            "source": np.isin(task.source_labels, common),
            "target": np.isin(task.target_labels, common),
        }

    def diagnostics(
        self, stretch: Stretch, metrics: Metrics
    ) -> dict[str, Float[np.ndarray, " steps"]]:
        """The noise rate of the steps' alignment weights, where there are weights and labels."""
        labels = self.task.target_labels
        if not metrics.alignment or labels is None or (labels < 0).any():
            return {}
        truth = self.oracle()
        common = [truth[name][stretch.rows(name)] for name in metrics.alignment]
        weights = np.hstack(list(metrics.alignment.values()))
        return {"noise_rate": noise_rate(weights, np.hstack(common))}

    def scores(self, model: Model, features: Float[np.ndarray, "n dim"]) -> dict[str, float]:
        """The scores that are drawn as curves."""
        predictions = model.predict(self.task.target.paths, features)
        scores: Mapping[str, Any] = predictions.scores(self.task.target_labels)
        return {name: scores[name] for name in CURVES if scores[name] is not None}
