"""Each phase's compiled step, and running it on a loaded stretch."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from unida_jax.platform.allocator import make_room
from unida_jax.platform.compiler import compiler_options
from unida_jax.training.batches import Stretch
from unida_jax.training.devices import Devices
from unida_jax.training.encoders import encode_images, encode_rows
from unida_jax.training.extractor import Extractor
from unida_jax.training.state import Objective, TrainState
from unida_jax.training.step import Batch, Metrics, make_train_step, repeat


class Programs:
    """With an `extractor` to fine-tune a call takes one step, and without one a whole stretch."""

    def __init__(self, objective: Objective, extractor: Extractor | None, devices: Devices) -> None:
        def compile_phase(phase: str) -> Callable[..., Any]:
            jit = functools.partial(jax.jit, donate_argnums=0, out_shardings=devices.replicated)
            if extractor is None:
                return jit(repeat(make_train_step(objective, phase, encode_rows)))
            encode = functools.partial(encode_images, extractor, devices)
            options = compiler_options(extractor.precision)
            return jit(make_train_step(objective, phase, encode), compiler_options=options)

        self.by_phase = {name: compile_phase(name) for name in objective.combination.phases}
        self._step_by_step = extractor is not None

    def run(
        self, state: TrainState, stretch: Stretch, batches: list[Batch]
    ) -> tuple[TrainState, Metrics]:
        """Takes the steps. The metrics come back on the host, with a row for each step."""
        program, count = self.by_phase[stretch.phase], len(stretch.steps)
        if not self._step_by_step:
            state, metrics = program(state, *batches, np.int32(count))
            return state, jax.tree.map(lambda rows: rows[:count], jax.device_get(metrics))
        rows = []
        for batch in batches:
            make_room(program, state, batch)
            state, metrics = program(state, batch)
            rows.append(metrics)
        return state, jax.tree.map(lambda *values: np.stack(values), *jax.device_get(rows))
