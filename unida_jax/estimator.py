"""The scikit-learn front door, for embeddings in memory."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from unida_jax.data.names import UNKNOWN
from unida_jax.data.task import task_from_arrays
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import Predictions
from unida_jax.runs.fitting import fit
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request
from unida_jax.training import devices

_JUDGED_ROWS = 4096


class UniDAClassifier(ClassifierMixin, BaseEstimator):
    """Learns from labelled source embeddings and unlabelled target ones, and rejects new classes.

    Args:
        method: Any method's name, with add-ons. None is the default of `unida adapt`.
        threshold: Replaces the fitted one. A row is rejected if its `unknown_score` is above it.
        seed: Fixes all that is random.
        config: Other config fields, such as `{"steps": 500, "weights.ssl": 0.3}`.

    Attributes:
        classes_: The source labels.
        unknown_label_: What `predict` returns for a rejected row: -1 with numeric labels, and
            otherwise "unknown".
        threshold_: The fitted threshold.
        estimated_accuracy_: The expected percentage of right predictions on the target, from no
            labels. It is rough, since nothing is known of where the embeddings came from.
        verdict_: How far to trust the predictions and why, in words.
        n_features_in_: The width of the embeddings.
    """

    # With metadata routing on, a Pipeline hands X_target over without being asked.
    __metadata_request__fit: ClassVar = {"X_target": True}

    def __init__(
        self,
        method: str | None = None,
        *,
        threshold: float | None = None,
        seed: int = 0,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.seed = seed
        self.config = config

    def fit(self, X: ArrayLike, y: ArrayLike, X_target: ArrayLike | None = None) -> Self:
        """Adapts from the rows `X` with labels `y` to the rows `X_target`.

        Without `X_target`, the rows of `X` labelled -1 or "unknown" are the target. Use that form
        in a Pipeline, whose transformers see only `X`.
        """
        source, labels = self._validate(X, reset=True), column_or_1d(y)
        numeric = labels.dtype.kind in "biuf" or all(isinstance(x, int) for x in labels)
        self.unknown_label_ = -1 if numeric else UNKNOWN
        if len(labels) != len(source):
            raise UserError(f"X has {len(source)} rows, but y has {len(labels)} labels.")
        if X_target is None:
            unlabelled = np.isin(labels.astype(str), ["-1", "-1.0", UNKNOWN])
            if not unlabelled.any():
                raise UserError(
                    "There is no target. Pass X_target, or add its rows to X, labelled -1 or "
                    '"unknown".'
                )
            source, target, labels = source[~unlabelled], source[unlabelled], labels[~unlabelled]
        else:
            target = self._validate(X_target)

        task = task_from_arrays(source, labels, target)
        fields = {"seed": self.seed, "progress": False, **(self.config or {})}
        fields |= {"method": self.method} if self.method else {}
        plan = Planner().plan(Request.of("adapt", **fields), task)
        plan.warn()
        with devices.numerics(plan.description.config.precision):
            self.model_ = fit(plan).run.model
        self.classes_ = np.unique(labels)
        # The task orders the classes by their names.
        self._labels = labels[np.unique(task.source_labels, return_index=True)[1]]
        self.threshold_ = float(self.model_.rule["threshold"])
        sample = plan.data.ordered.target.features[:_JUDGED_ROWS]  # type: ignore[index]
        verdict = self.model_.verdict(self._predict_rows(sample))
        self.estimated_accuracy_, self.verdict_ = verdict["estimated_accuracy"], verdict["verdict"]
        return self

    def predict(self, X: ArrayLike) -> Shaped[np.ndarray, " n"]:
        """A source label for each row, or `unknown_label_`."""
        predictions = self._predict(X)
        choices = np.array([*self._labels.tolist(), self.unknown_label_])
        return choices[np.where(predictions.rejected, -1, predictions.closest_label)]

    def closest_class(self, X: ArrayLike) -> Shaped[np.ndarray, " n"]:
        """The likeliest source label for each row, with nothing rejected."""
        closest = self._predict(X).closest_label
        return self._labels[closest]

    def unknown_score(self, X: ArrayLike) -> Float[np.ndarray, " n"]:
        """Higher for rows that look less like any source class."""
        return self._predict(X).unknown_score

    def confidence(self, X: ArrayLike) -> Float[np.ndarray, " n"]:
        """The chance that `predict` is right about each row."""
        return self._predict(X).confidence

    def runner_up(self, X: ArrayLike) -> Shaped[np.ndarray, " n"]:
        """The source label after `closest_class` for each row."""
        labels = self._predict(X).runner_up_label
        if labels is None:
            raise UserError(f"{self.method} ranks no second class. Use the default method.")
        return self._labels[labels]

    def unknown_group(self, X: ArrayLike) -> Int[np.ndarray, " n"]:
        """A number shared by similar rejected rows; -1 for accepted ones."""
        predictions = self._predict(X)
        if predictions.group is None:
            raise UserError(f"{self.method} forms no groups. Use the default method.")
        return np.where(predictions.rejected, predictions.group, -1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, where rejecting a row is right if its label is not a source label."""
        predicted, labels = self.predict(X), column_or_1d(y)
        known = np.isin(labels, self.classes_)
        correct = np.where(known, predicted == labels, predicted == self.unknown_label_)
        return float(np.average(correct, weights=sample_weight))  # type: ignore[arg-type]

    def _validate(self, X: ArrayLike, reset: bool = False) -> Float[np.ndarray, "n dim"]:
        return validate_data(self, X, reset=reset, dtype=np.float32)

    def _predict(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self, "model_")
        return self._predict_rows(self._validate(X))

    def _predict_rows(self, features: Float[np.ndarray, "n dim"]) -> Predictions:
        rows = [f"row {row}" for row in range(len(features))]
        return self.model_.predict(rows, self.model_.embed_rows(features), self.threshold)
