"""The record of training: a row for every step, and running means for people to watch."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from clu import metrics as clu_metrics
from jaxtyping import Float
from tqdm.auto import tqdm

from unida_jax.runs.folder import MetricsRow
from unida_jax.runs.writer import RunWriter

WINDOW = 50
"""TensorBoard and the progress bar show means over at least so many steps."""


class History(contextlib.ExitStack):
    """Takes a row for each step, numbered from 1, until it is closed."""

    def __init__(
        self, writer: RunWriter | None, rows: list[MetricsRow], steps: range, progress: bool
    ) -> None:
        """`rows` are those before `steps`."""
        super().__init__()
        self.rows, self._writer = rows, writer
        self._averages: dict[str, clu_metrics.Average] = {}
        self._window_start = steps.start
        self._events: Any = None
        if writer:
            writer.restart_metrics(rows)
            self._events = self.enter_context(writer.events(steps.start)) if steps else None
        self.callback(self._end_window)
        bar = tqdm(
            desc="Training",
            initial=steps.start,
            total=steps.stop,
            unit="step",
            disable=not (progress and steps),
            mininterval=0.2 if sys.stderr.isatty() else 5,
        )
        self._bar = self.enter_context(bar)

    def add(
        self,
        steps: range,
        columns: Mapping[str, Float[np.ndarray | jax.Array, " steps"]],
        scores: Mapping[str, float],
    ) -> None:
        """Records some steps, and any scores that were measured after the last of them."""
        table = zip(*(column.tolist() for column in columns.values()), strict=True)
        rows: list[MetricsRow] = [
            {"step": step + 1, **dict(zip(columns, values, strict=True))}
            for step, values in zip(steps, table, strict=True)
        ]
        rows[-1] |= scores
        self.rows += rows
        if self._writer:
            self._writer.add_metrics(rows)

        for name, column in columns.items():
            average = clu_metrics.Average(total=column.sum(), count=np.int32(len(column)))  # type: ignore[arg-type]
            previous = self._averages.get(name)
            self._averages[name] = previous.merge(average) if previous else average
        self._bar.set_postfix(loss=f"{self._averages['loss'].compute():.3f}", refresh=False)
        self._bar.update(len(steps))
        self._write_events(scores, steps.stop)
        if steps.stop - self._window_start >= WINDOW:
            self._end_window()

    def _end_window(self) -> None:
        if self._averages:
            self._window_start = int(self.rows[-1]["step"])
            means = {name: average.compute() for name, average in self._averages.items()}
            self._write_events(jax.device_get(means), self._window_start)
            self._averages = {}

    def _write_events(self, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items() if self._events else ():
            self._events.add_scalar(name, float(value), step)
