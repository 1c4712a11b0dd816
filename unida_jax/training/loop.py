"""The training loop. It knows no method by name: each declares what the loop must do for it."""

import contextlib
import dataclasses
import functools
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from unida_jax.errors import UserError
from unida_jax.methods.context import Heads
from unida_jax.training import checkpoints, hosts
from unida_jax.training.feeds import Feed
from unida_jax.training.history import History
from unida_jax.training.model import Model
from unida_jax.training.monitor import Monitor
from unida_jax.training.state import TrainState

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 600
"""However slow the steps are, no more than this much work is ever unsaved."""


@dataclass
class DataPasses:
    """The `Passes` that a method gets."""

    heads: Heads
    source_labels: Int[np.ndarray, " n"]
    key: PRNGKeyArray
    features: Callable[..., Any]


@dataclass
class Loop:
    """Trains from a state's step up to `steps`."""

    feed: Feed
    monitor: Monitor
    history: History
    steps: int
    eval_every: int
    checkpoint_every: int
    checkpoint_folder: Path | None

    def run(self, state: TrainState) -> Model:
        """Takes a state on the host, and returns the final model, saved."""
        method, devices = self.feed.model.method, self.feed.devices
        step, last_saved, stop = int(state.step), time.monotonic(), 0
        state = devices.replicate(state) if step < self.steps else state
        with _deferred_signals() as signals:
            while step < self.steps and not stop:
                if method.refreshes_at(step):
                    state = self._refresh(state)
                phase, steps = method.phase_at(step), range(step, self._next_stop(step))
                state, metrics = self.feed.advance(state, phase, steps)
                _check_finite(metrics.scalars, steps)
                step = steps.stop
                diagnostics = self.monitor.diagnostics(self.feed, phase, steps, metrics)
                self.history.add(steps, metrics.scalars | diagnostics, self._scores(state, step))

                # Hosts have their own clocks and signals, but must save and stop at one step.
                late = time.monotonic() - last_saved > CHECKPOINT_SECONDS
                overdue, stop = hosts.gather(late, max(signals, default=0)).max(axis=0).tolist()
                due = stop or overdue or _is_multiple(step, self.checkpoint_every)
                if due and step < self.steps and self.checkpoint_folder:
                    self._save(state)
                    last_saved = time.monotonic()
            model = self._save(state) if step == self.steps else None
            stop = int(hosts.gather(max([stop, *signals])).max())
        if stop or model is None:
            where = "; the same command carries on from there" if self.checkpoint_folder else ""
            logger.warning("Stopped after step %d%s.", step, where)
            raise KeyboardInterrupt if stop == signal.SIGINT else SystemExit(128 + stop)
        return model

    def _next_stop(self, step: int) -> int:
        """The first later step before which the host has something to do."""
        method, limit = self.feed.model.method, min(self.steps, step + self.feed.longest_call)
        for stop in range(step + 1, limit):
            if (
                method.phase_at(stop) != method.phase_at(step)
                or method.refreshes_at(stop)
                or _is_multiple(stop, self.eval_every)
                or _is_multiple(stop, self.checkpoint_every)
            ):
                return stop
        return limit

    def _passes(self, state: TrainState) -> tuple[Model, DataPasses]:
        params, statistics, key = jax.device_get((state.params, state.statistics, state.key))
        model = dataclasses.replace(self.feed.model, params=params, statistics=statistics)
        features = functools.partial(self.feed.features, model)
        return model, DataPasses(model.heads, self.feed.source_labels, key, features)

    def _refresh(self, state: TrainState) -> TrainState:
        model, passes = self._passes(state)
        with jax.default_matmul_precision("highest"):
            entries = model.method.refresh(passes, jax.device_get(state.memory))
        typed = {name: np.asarray(x, state.memory[name].dtype) for name, x in entries.items()}
        return dataclasses.replace(state, memory=state.memory | self.feed.devices.replicate(typed))

    def _finalise(self, state: TrainState) -> Model:
        model, passes = self._passes(state)
        with jax.default_matmul_precision("highest"):
            rule = model.method.finalise(passes, jax.device_get(state.memory))
        return dataclasses.replace(model, rule=jax.tree.map(np.asarray, rule))

    def _scores(self, state: TrainState, step: int) -> dict[str, float]:
        if not (self.monitor.has_labels and _is_multiple(step, self.eval_every)):
            return {}
        model = self._finalise(state)
        return self.monitor.scores(model, self.feed.features(model, "target"))

    def _save(self, state: TrainState) -> Model:
        state = jax.device_get(state)
        # The last update can overflow although its loss was finite.
        for group, params in state.params.items():
            if not all(np.isfinite(x).all() for x in jax.tree.leaves(params)):
                raise _diverged(f"A parameter of {group!r}", int(state.step))
        model = self._finalise(state)
        # A run that resumes at its last step must not put its only checkpoint at risk.
        folder = self.checkpoint_folder
        if folder and not hosts.gather(state.step in checkpoints.saved_steps(folder))[0, 0]:
            checkpoints.save(folder, model, state)
        return model


def _is_multiple(step: int, period: int) -> bool:
    return period > 0 and step % period == 0


def _check_finite(scalars: dict[str, Any], steps: range) -> None:
    if (bad := ~np.isfinite(scalars["loss"])).any():
        row = int(bad.argmax())
        names = [name for name, x in scalars.items() if name != "loss" and not np.isfinite(x[row])]
        raise _diverged(f"The loss ({', '.join(names) or 'the total'})", steps[row] + 1)


def _diverged(what: str, step: int) -> UserError:
    return UserError(
        f"{what} is not finite at step {step}. Earlier checkpoints are untouched. Lower "
        "learning_rate or that term's weight."
    )


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects a first Ctrl-C or SIGTERM, so that the loop can save. A second one acts at once."""
    received: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if in_main}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in previous:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
