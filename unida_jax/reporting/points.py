"""A study's rows, averaged into the points of its figure and its summary."""

import collections
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from unida_jax.errors import UserError
from unida_jax.evaluation.summary import HEADLINES
from unida_jax.reporting.markdown import pipe_table
from unida_jax.reporting.table_formats import Cell

Measurement = dict[str, Any]
"""Has "series", "x" and "seed", may have a "group", and holds what was measured."""
Place = float | str | None

TITLES = {name: f"{title} (%)" for name, (title, _) in HEADLINES.items()} | {
    "source_private_confusion": "Taken for source-private (%)",
    "noise_rate": "Noise rate (%)",
    "noisy_loss_share": "Their share of the loss (%)",
    "wrongly_judged": "Wrongly accepted or rejected (%)",
    "singular_value": "Relative singular value",
    "effective_rank": "Effective rank",
    "target_angle": "Angle of the target to e₁ (degrees)",
    "target_accuracy": "Target accuracy (%)",
}


class Panel(NamedTuple):
    """One plot of a score. It shows the rows whose group is `group`, or "`group`: a title"."""

    score: str
    x_label: str = ""
    group: str = ""
    log_x: bool = False
    log_y: bool = False

    def points(self, rows: Iterable[Measurement]) -> dict[str, dict[Place, Cell]]:
        """By series and place. Tasks are averaged first, so a deviation is that between seeds."""
        found: dict[Any, dict[int, list[float]]] = collections.defaultdict(dict)
        for row in self._own(rows):
            if row[self.score] is not None:
                found[row["series"], row["x"]].setdefault(row["seed"], []).append(row[self.score])
        if not found:
            raise UserError(
                f"No run has a value of {self.score}. Choose a split with both common and "
                "target-private classes, and a target in which every item has a label."
            )
        points: dict[str, dict[Place, Cell]] = collections.defaultdict(dict)
        for (series, x), by_seed in found.items():
            points[series][x] = Cell.of(list(map(fmean, by_seed.values())))
        return points

    def title(self, rows: Iterable[Measurement]) -> str:
        """What follows the colon in its rows' group."""
        return self._own(rows)[0].get("group", "").partition(": ")[2]

    def _own(self, rows: Iterable[Measurement]) -> list[Measurement]:
        return [row for row in rows if row.get("group", "").partition(":")[0] == self.group]


def label(place: Place) -> str:
    """A place on the x axis, as text."""
    return f"{place:.3g}" if isinstance(place, float) else "" if place is None else str(place)


def summary(rows: Sequence[Measurement], panels: Sequence[Panel]) -> str:
    """A Markdown table for each panel: a line for each series, and a column for each place."""
    tables = []
    for panel in panels:
        points = panel.points(rows)
        places: list[Place] = [x for own in points.values() for x in own if x is not None]
        places = list(dict.fromkeys(places)) or [None]
        lines = [[panel.x_label, *map(label, places)]]
        for series, own in points.items():
            cells = [own.get(x) or own.get(None) for x in places]
            lines.append([series, *(str(cell or "–") for cell in cells)])
        heading = ", ".join(filter(None, [TITLES[panel.score], panel.title(rows)]))
        tables.append(f"{heading}\n\n{pipe_table(lines)}\n")
    return "\n".join(tables)
