"""Which items the steps see. A batch goes from here to a loader, and from there to a program."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from unida_jax.data import sampling
from unida_jax.data.views import View
from unida_jax.methods.interface.base import Method, Phase


class Stretch(NamedTuple):
    """Consecutive steps of one phase, between which the host has nothing to do."""

    phase: str
    steps: range
    views: Mapping[str, View]
    indices: dict[str, Int[np.ndarray, "steps batch"]]
    """By `View.batch`."""

    def rows(self, view: str) -> Int[np.ndarray, "steps batch"]:
        """The items that a view shows."""
        return self.indices[self.views[view].batch]


class Batches:
    """Draws items as a function of the seed and the step number, so a resumed run agrees."""

    def __init__(
        self, method: Method, phases: Mapping[str, Phase], source_labels: Int[np.ndarray, " n"]
    ) -> None:
        def sampler(view: View) -> sampling.Sampler:
            draws = method.setting.batch_size, method.setting.seed, view.stream
            if view.domain == "source":
                return sampling.source_sampler(source_labels, *draws, method.balanced_source)
            return sampling.target_sampler(method.setting.target_size, *draws)

        self._phases = phases
        self._samplers = {
            name: {view.batch: sampler(view) for view in phase.views.values()}
            for name, phase in phases.items()
        }

    def draw(self, phase: str, steps: range) -> Stretch:
        """The items of each of the phase's batches."""
        indices = {
            name: np.stack([sampler.batch(step) for step in steps])
            for name, sampler in self._samplers[phase].items()
        }
        return Stretch(phase, steps, self._phases[phase].views, indices)
