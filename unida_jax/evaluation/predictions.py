"""A run's verdict on some items."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from unida_jax import files
from unida_jax.data.names import UNKNOWN
from unida_jax.evaluation import scores
from unida_jax.evaluation.result import Scores

COLUMNS = ("path", "prediction", "closest_class", "unknown_score")


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per item, in input order. The attributes named as `COLUMNS` make up the CSV."""

    path: Sequence[str]
    classes: Sequence[str]
    closest_label: Int[np.ndarray, " n"]
    unknown_score: Float[np.ndarray, " n"]
    threshold: float
    group: Int[np.ndarray, " n"] | None = None
    """The group of similar unknown items that each one falls in, if the method forms groups."""

    def __len__(self) -> int:
        return len(self.path)

    @property
    def rejected(self) -> Bool[np.ndarray, " n"]:
        """Which items are called unknown."""
        return self.unknown_score > self.threshold

    @property
    def closest_class(self) -> Shaped[np.ndarray, " n"]:
        """The likeliest source class of each item, also of rejected ones."""
        return np.array(self.classes)[self.closest_label]

    @property
    def prediction(self) -> Shaped[np.ndarray, " n"]:
        """A class name or "unknown" for each item."""
        return np.where(self.rejected, UNKNOWN, self.closest_class)

    def scores(self, labels: Int[np.ndarray, " n"] | None) -> Scores:
        """`scores.score` against `labels`. Without labels every score is None."""
        labels = np.full(len(self), -1) if labels is None else labels
        return scores.score(
            labels, self.closest_label, self.rejected, self.unknown_score, self.classes
        )

    def csv_text(self) -> str:
        """The table, with a header."""
        columns = self.path, self.prediction, self.closest_class, self.unknown_score
        return files.csv_text([COLUMNS, *zip(*columns, strict=True)])

    def groups_csv_text(self) -> str:
        """The unknown items and their groups."""
        assert self.group is not None
        unknown = np.flatnonzero(self.rejected).tolist()
        rows = [(self.path[row], int(self.group[row])) for row in unknown]
        return files.csv_text([("path", "group"), *rows])

    def write_csv(self, path: str | Path) -> None:
        """Writes the table to a file, making its folder if need be."""
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_csv(path, self.csv_text())
