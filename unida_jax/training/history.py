"""The record of training: every step in metrics.jsonl, and running means for people to watch."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from clu import metrics as clu_metrics
from jaxtyping import Float
from tqdm.auto import tqdm

from unida_jax import files

METRICS_FILE = "metrics.jsonl"
WINDOW = 50
"""TensorBoard and the progress bar show means over at least so many steps."""
Row = dict[str, Any]


def read_history(folder: Path, last_step: int) -> list[Row]:
    """The rows up to a step. A last line that a crash cut short is left out."""
    path = folder / METRICS_FILE
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [row for row in map(json.loads, lines) if row["step"] <= last_step]


class History:
    """Takes a row for each step, numbered from 1. It writes only if it has a folder."""

    def __init__(
        self, folder: Path | None, rows: list[Row], start: int, stop: int, progress: bool
    ) -> None:
        """`rows` are those up to `start`. Later ones in the file are about to be produced again."""
        self.folder, self.rows = folder, rows
        self._averages: dict[str, clu_metrics.Average] = {}
        self._window_start = start
        self._events: Any = None
        if folder:
            files.write_text(folder / METRICS_FILE, _lines(self.rows))
        if folder and start < stop:
            from tensorboard.summary import Writer

            self._events = Writer(str(folder / "tensorboard"))
        self._bar = tqdm(
            desc="Training",
            initial=start,
            total=stop,
            unit="step",
            disable=not progress or start == stop,
            mininterval=0.2 if sys.stderr.isatty() else 5,
        )

    def add(
        self,
        steps: range,
        columns: Mapping[str, Float[np.ndarray | jax.Array, " steps"]],
        scores: Row,
    ) -> None:
        """Records some steps, and any scores that were measured after the last of them."""
        table = zip(*(column.tolist() for column in columns.values()), strict=True)
        rows = [
            {"step": step + 1} | dict(zip(columns, values, strict=True))
            for step, values in zip(steps, table, strict=True)
        ]
        rows[-1] |= scores
        self.rows += rows
        if self.folder:
            with (self.folder / METRICS_FILE).open("a") as file:
                file.write(_lines(rows))

        for name, column in columns.items():
            average = clu_metrics.Average(total=column.sum(), count=np.int32(len(column)))  # type: ignore[arg-type]
            previous = self._averages.get(name)
            self._averages[name] = previous.merge(average) if previous else average
        self._bar.set_postfix(loss=f"{self._averages['loss'].compute():.3f}", refresh=False)
        self._bar.update(len(steps))
        self._write_events(scores, steps.stop)
        if steps.stop - self._window_start >= WINDOW:
            self._end_window()

    def close(self) -> None:
        """Writes what is pending."""
        self._bar.close()
        if self._averages:
            self._end_window()
        if self._events:
            self._events.close()

    def _end_window(self) -> None:
        self._window_start = self.rows[-1]["step"]
        means = {name: average.compute() for name, average in self._averages.items()}
        self._write_events(jax.device_get(means), self._window_start)
        self._averages = {}

    def _write_events(self, values: Row, step: int) -> None:
        for name, value in values.items() if self._events else ():
            self._events.add_scalar(name, float(value), step)


def _lines(rows: list[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
