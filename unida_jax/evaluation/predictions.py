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

COLUMNS = ("path", "prediction", "closest_class", "unknown_score", "confidence", "runner_up")


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per item, in input order. The attributes named as `COLUMNS` make up the CSV."""

    path: Sequence[str]
    classes: Sequence[str]
    closest_label: Int[np.ndarray, " n"]
    unknown_score: Float[np.ndarray, " n"]
    threshold: float
    chances: Float[np.ndarray, "n 2"]
    """That the closest class is right, and that the item is unknown."""
    runner_up_label: Int[np.ndarray, " n"] | None = None
    group: Int[np.ndarray, " n"] | None = None
    """The group of similar unknown items that each one falls in, if the method forms groups."""
    group_names: Sequence[str] = ()
    """A suggested name for each group, or ""."""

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

    @property
    def confidence(self) -> Float[np.ndarray, " n"]:
        """The chance that each `prediction` is right."""
        return np.where(self.rejected, self.chances[:, 1], self.chances[:, 0])

    @property
    def runner_up(self) -> Shaped[np.ndarray, " n"]:
        """The source class after `closest_class`, or "" if the method ranks no second one."""
        if self.runner_up_label is None:
            return np.full(len(self), "")
        return np.array(self.classes)[self.runner_up_label]

    @property
    def suggested_names(self) -> dict[int, str]:
        """By group, for those that have an item here and a name that fits."""
        groups = set() if self.group is None else set(self.group[self.rejected].tolist())
        return {n: name for n, name in enumerate(self.group_names) if name and n in groups}

    def scores(self, labels: Int[np.ndarray, " n"] | None) -> Scores:
        """`scores.score` against `labels`. Without labels every score is None."""
        labels = np.full(len(self), -1) if labels is None else labels
        return scores.score(
            labels, self.closest_label, self.rejected, self.unknown_score, self.classes
        )

    def csv_text(self) -> str:
        """The table, with a header."""
        columns = (getattr(self, name) for name in COLUMNS)
        return files.csv_text([COLUMNS, *zip(*columns, strict=True)])

    def groups_csv_text(self) -> str:
        """The unknown items and their groups."""
        assert self.group is not None
        unknown = np.flatnonzero(self.rejected).tolist()
        groups, names = self.group.tolist(), self.suggested_names
        rows = [(self.path[row], groups[row], names.get(groups[row], "")) for row in unknown]
        return files.csv_text([("path", "group", "suggested_name"), *rows])

    def write_csv(self, path: str | Path) -> None:
        """Writes the table to a file, making its folder if need be."""
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_csv(path, self.csv_text())
