"""The studies' figures, sized for a paper's page. They need no display and no pyplot."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unida_jax.reporting.points import TITLES, Measurement, Panel, Place, label
from unida_jax.reporting.table_formats import Cell

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP"
MOST_MARKERS = 12

Series = Mapping[str, Mapping[Place, Cell]]


def style() -> AbstractContextManager:
    """The settings under which figures are drawn and saved."""
    return matplotlib.rc_context(
        {
            "font.size": 8,
            "axes.titlesize": 8,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "savefig.dpi": 200,
            "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
        }
    )


def grid(rows: int, columns: int, width: float = 3.3) -> tuple[Figure, Any]:
    """A figure and its axes [rows, columns], each `width` inches wide."""
    size = max(width * columns, 4.2), min(width, 2.4) * rows + 0.5
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def panels(rows: Sequence[Measurement], wanted: Sequence[Panel]) -> Figure:
    """Lines over numbers, or bars over names, with the deviation between seeds."""
    columns = min(len(wanted), 2)
    figure, all_axes = grid(-(-len(wanted) // columns), columns)
    looks: dict[str, int] = {}
    for panel, axes in zip(wanted, all_axes.flat, strict=False):
        points = panel.points(rows)
        for series in points:
            looks.setdefault(series, len(looks))
        named = any(isinstance(x, str) for own in points.values() for x in own)
        axes.set(xscale="log" if panel.log_x else "linear")
        axes.set(yscale="log" if panel.log_y else "linear")
        (_bars if named else _lines)(axes, points, looks)
        axes.set(xlabel=panel.x_label, ylabel=TITLES[panel.score], title=panel.title(rows))
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
    legend(figure)
    return figure


def scatter(axes: Axes, rows: Sequence[Measurement], name: str, colour: str, marker: str) -> None:
    """The rows' "u" against their "v"."""
    if rows:
        u, v = ([row[name] for row in rows] for name in "uv")
        outline = 0.5 if marker == "x" else 0
        axes.scatter(u, v, s=7, c=colour, marker=marker, linewidths=outline, label=name)


def legend(figure: Figure) -> None:
    """One legend for all plots, below them."""
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        room = int(figure.get_figwidth() / (0.55 + 0.062 * max(map(len, entries))))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=max(room, 1))


def _lines(axes: Axes, points: Series, looks: Mapping[str, int]) -> None:
    ticks = sorted({float(x) for own in points.values() for x in own if x is not None})
    few = len(ticks) <= MOST_MARKERS
    for series, own in points.items():
        colour, marker = (x[looks[series] % len(x)] for x in (COLOURS, MARKERS))
        if None in own:
            axes.axhline(own[None].mean, color=colour, linestyle="--", label=series)
            continue
        places = [x for x in ticks if x in own]
        means, deviations = _arrays([own[x] for x in places])
        axes.plot(places, means, color=colour, marker=marker if few else "", ms=4, label=series)
        axes.fill_between(
            places, means - deviations, means + deviations, color=colour, alpha=0.15, lw=0
        )
    if few:
        axes.set_xticks(ticks, list(map(label, ticks)))
        axes.set_xticks([], minor=True)


def _bars(axes: Axes, points: Series, looks: Mapping[str, int]) -> None:
    names = list(dict.fromkeys(itertools.chain(*points.values())))
    width = 0.8 / len(points)
    for number, (series, own) in enumerate(points.items()):
        places = [names.index(x) - 0.4 + (number + 0.5) * width for x in own]
        means, deviations = _arrays(list(own.values()))
        colour = COLOURS[looks[series] % len(COLOURS)]
        errors = deviations if deviations.any() else None
        bars = axes.bar(places, means, width, yerr=errors, color=colour, label=series)
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(names)), [textwrap.fill(str(name), 10) for name in names])
    axes.margins(y=0.1)


def _arrays(cells: Sequence[Cell]) -> np.ndarray:
    return np.array([(cell.mean, cell.deviation or 0) for cell in cells]).T
