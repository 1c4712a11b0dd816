"""The geometry of the report's charts, in percent of the plot from its top left corner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

BINS = 40
CURVE_POINTS = 120


@dataclass(frozen=True)
class Axis:
    """A linear scale. A vertical one runs upwards."""

    low: float
    high: float
    vertical: bool = False
    whole: bool = False
    """Whether only whole numbers make sense as ticks."""

    @classmethod
    def around(cls, values: Float[np.ndarray, " n"], vertical: bool = False) -> "Axis":
        """An axis that holds the values with a margin, even if they are all equal."""
        low, high = float(values.min()), float(values.max())
        size = max(abs(low), abs(high))
        margin = 0.04 * (high - low) if high - low > 1e-4 * size else 0.1 * size or 1.0
        return cls(low - margin, high + margin, vertical)

    def place(self, value: Any) -> Any:
        """The position of a value or an array of them."""
        share = (np.asarray(value, float) - self.low) / (self.high - self.low)
        return np.round(100 * (1 - share if self.vertical else share), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The positions and labels of at most six round values."""
        least = max((self.high - self.low) / 5.6, self.whole)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.place(count * step), f"{count * step:,.6g}") for count in counts]


@dataclass(frozen=True)
class Bar:
    """A rectangle of a stacked histogram."""

    series: str
    count: int
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Histogram:
    """Stacked bars. `threshold` is its position, or None if it lies far from every score."""

    x: Axis
    y: Axis
    bars: list[Bar]
    threshold: float | None


@dataclass(frozen=True)
class Curve:
    """One logged value over the steps."""

    name: str
    x: Axis
    y: Axis
    points: list[tuple[float, float]]
    last: float


def histogram(
    scores: Float[np.ndarray, " n"], threshold: float, series: Mapping[str, Bool[np.ndarray, " n"]]
) -> Histogram:
    """The scores of each series, in bins of which none straddles the threshold."""
    scores = scores.astype(float)
    x = Axis.around(scores)
    reach = 2 * (x.high - x.low)
    is_near = x.low - reach <= threshold <= x.high + reach
    if is_near:
        x = Axis.around(np.append(scores, threshold))
    origin, width = threshold if is_near else x.low, (x.high - x.low) / BINS
    # Closed on the right, since a score equal to the threshold is accepted.
    bins = np.ceil((scores - origin) / width).astype(int) - 1
    filled, totals = np.unique(bins, return_counts=True)
    y = Axis(0, 1.08 * totals.max(), vertical=True, whole=True)

    bars = []
    for index in filled:
        left, below = x.place(origin + index * width), 0
        for name, members in series.items():
            if count := int((bins[members] == index).sum()):
                top, bottom = y.place([below + count, below])
                bars.append(Bar(name, count, left, top, 90 / BINS, round(bottom - top, 2)))
                below += count
    return Histogram(x, y, bars, float(x.place(threshold)) if is_near else None)


def curves(rows: Sequence[Mapping[str, float]]) -> list[Curve]:
    """A curve for each logged name, averaged over equal stretches of steps."""
    logged: dict[str, list[tuple[float, float]]] = {"loss": []}
    for row in rows:
        for name, value in row.items():
            if name != "step" and math.isfinite(value):
                logged.setdefault(name, []).append((row["step"], value))

    found = []
    for name, pairs in logged.items():
        if pairs:
            x, table = Axis(0, rows[-1]["step"], whole=True), np.array(pairs, float)
            stretches = np.array_split(table, min(CURVE_POINTS, len(table)))
            steps, values = np.array([stretch.mean(axis=0) for stretch in stretches]).T
            y = Axis.around(values, vertical=True)
            points = list(zip(x.place(steps), y.place(values), strict=True))
            found.append(Curve(name, x, y, points, values[-1]))
    return found
