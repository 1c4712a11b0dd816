"""What a study consists of: the settings that it compares, what it measures and what it draws."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from unida_jax.experiments.studies.class_counts import ClassCounts
from unida_jax.reporting import figures
from unida_jax.reporting.points import Measurement, Panel
from unida_jax.runs.folder import RunFolder

SCORES = (
    *("h_score", "balance_h_score", "known_accuracy", "unknown_accuracy", "auroc"),
    *("source_private_confusion", "noise_rate"),
)
Draw = Callable[[Sequence[Measurement], Sequence[Panel]], Figure]


class Arm(NamedTuple):
    """One setting, which is run for each task and seed.

    Attributes:
        series: Its line's or bar's name.
        x: Its place on the x axis. None makes it a level to compare with.
        fields: The config fields that it sets.
        group: Which panels show it.
    """

    series: str
    x: float | str | None
    fields: Mapping[str, Any]
    group: str = ""


class Choices(NamedTuple):
    """What a study's arms are made from."""

    methods: Sequence[str]
    values: Sequence[float]
    classes: ClassCounts

    def each_method(self, places: Mapping[Any, Mapping[str, Any]]) -> list[Arm]:
        """Every method at every place on the x axis, with that place's config fields."""
        return [
            Arm(method, x, {"method": method, **fields})
            for x, fields in places.items()
            for method in self.methods
        ]


def scores(folder: Path) -> list[Measurement]:
    """A finished run's scores."""
    run = RunFolder(folder)
    result: Mapping[str, Any] = run.result(run.description().config.steps) or {}
    return [{name: result[name] for name in SCORES}]


def scores_and_mean(logged: str) -> Callable[[Path], list[Measurement]]:
    """Measures `scores`, and a logged value's mean over training."""

    def measure(folder: Path) -> list[Measurement]:
        run = RunFolder(folder)
        history = run.history(run.description().config.steps)
        return [scores(folder)[0] | {logged: fmean(row[logged] for row in history)}]

    return measure


@dataclass(frozen=True)
class Study:
    """One analysis.

    Attributes:
        config: The shipped config that it takes by default.
        methods: The default of --methods, as `values` is of --values. Empty if it takes none.
        measure: The rows of the CSV for one run folder.
        panels: What the summary lists, and what `draw` gets.
    """

    config: str
    arms: Callable[[Choices], Iterable[Arm]]
    panels: Sequence[Panel]
    methods: Sequence[str] = ()
    values: Sequence[float] = ()
    measure: Callable[[Path], list[Measurement]] = scores
    draw: Draw = figures.panels
