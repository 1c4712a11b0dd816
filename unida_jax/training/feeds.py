"""The two ways in which steps get their features: from images, or from cached tables."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from unida_jax.data import sampling
from unida_jax.data.augmentation import perturb
from unida_jax.data.domain import Domain
from unida_jax.data.image_cache import ImageCache
from unida_jax.data.views import Augmentation, DomainName, View
from unida_jax.methods.base import Phase
from unida_jax.methods.context import Arrays, Features
from unida_jax.models.cpu import compiler_options, on_cpu
from unida_jax.models.heads import Adapter
from unida_jax.models.memory import make_room
from unida_jax.training.devices import Devices
from unida_jax.training.model import Model
from unida_jax.training.prefetch import prefetch
from unida_jax.training.state import Objective, TrainState, widen
from unida_jax.training.step import Batch, Metrics, make_train_step, repeat


class Feed(ABC):
    """Runs a phase's compiled step on the batches that the seed and the step number determine."""

    longest_call: int
    """How many steps may run before the loop looks at their metrics."""

    def __init__(
        self,
        objective: Objective,
        model: Model,
        domains: dict[DomainName, Domain],
        source_labels: Int[np.ndarray, " n"],
        devices: Devices,
    ) -> None:
        self.objective, self.model, self.domains, self.devices = objective, model, domains, devices
        self.source_labels = source_labels
        self.phases = objective.combination.phases
        self.programs = {name: self.compile(name) for name in self.phases}
        self._samplers = {
            view.batch: self._sampler(view)
            for phase in self.phases.values()
            for view in phase.views.values()
        }

    @abstractmethod
    def compile(self, phase: str) -> Callable[..., tuple[TrainState, Metrics]]:
        """The jitted program of a phase."""

    @abstractmethod
    def advance(self, state: TrainState, phase: str, steps: range) -> tuple[TrainState, Metrics]:
        """Takes the steps. The metrics come back on the host, with a row for each step."""

    @abstractmethod
    def features(
        self,
        model: Model,
        domain: DomainName,
        augmentation: Augmentation | None = None,
        indices: Int[np.ndarray, " n"] | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        """`Passes.features` under the variables of `model`."""

    def indices(self, phase: str, steps: range) -> dict[str, Int[np.ndarray, "steps batch"]]:
        """The items of each of the phase's batches."""
        names = {view.batch for view in self.phases[phase].views.values()}
        return {name: np.stack([self._samplers[name].batch(s) for s in steps]) for name in names}

    def _sampler(self, view: View) -> sampling.Sampler:
        method = self.model.method
        draws = method.setting.batch_size, method.setting.seed, view.stream
        if view.domain == "source":
            return sampling.source_sampler(self.source_labels, *draws, method.balanced_source)
        return sampling.target_sampler(method.setting.target_size, *draws)

    def _jit(self, program: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        return jax.jit(program, donate_argnums=0, out_shardings=self.devices.replicated, **options)


class ImageFeed(Feed):
    """Fine-tuning: a step augments its canvases and passes each view through the backbone."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # On a CPU the host has nothing to hide behind the device's work, and steps are long.
        self.longest_call = 1 if on_cpu() else 20
        self._images = {
            name: ImageCache(domain, self.extractor.side) for name, domain in self.domains.items()
        }
        self._labels = self.devices.replicate(self.source_labels)
        self._batches: Iterator[Batch] = iter(())
        self._next_step = -1

    @property
    def extractor(self) -> Any:
        """The model's, which a fine-tuned run always has."""
        return self.model.extractor

    def compile(self, phase: str) -> Callable[..., tuple[TrainState, Metrics]]:
        step = make_train_step(self.objective, phase, self.encode)
        return self._jit(step, compiler_options=compiler_options(self.extractor.precision))

    def encode(
        self, phase: Phase, variables: Arrays, batch: Batch, key: PRNGKeyArray
    ) -> tuple[dict[str, Features], Arrays]:
        """One pass per view, in order. Padding rows exist only in here."""
        features, size = {}, self.model.method.setting.batch_size
        for position, (name, view) in enumerate(phase.views.items()):
            canvases, aspects = batch.inputs[view.batch]
            rows = jnp.arange(len(canvases))
            images = self.extractor.images(
                jax.random.fold_in(key, position), rows, canvases, aspects, view.augmentation
            )
            output, updates = self.extractor.module.apply(
                variables,
                jax.lax.with_sharding_constraint(images, self.devices.split),
                train=phase.train_mode,
                mask=None if len(rows) == size else rows < size,
                mutable=["batch_stats"],
            )
            variables = {**variables, **updates}
            features[name] = jax.lax.with_sharding_constraint(output, self.devices.replicated)[
                :size
            ]
        return features, variables["batch_stats"]

    def batch(self, step: int) -> Batch:
        """A step's input, on the devices."""
        phase = self.model.method.phase_at(step)
        indices = {name: x[0] for name, x in self.indices(phase, range(step, step + 1)).items()}
        images = {
            view.batch: self._images[view.domain] for view in self.phases[phase].views.values()
        }
        inputs = {name: self.devices.scatter(images[name].take, indices[name]) for name in indices}
        return Batch(self.devices.replicate(indices), inputs, self._labels)

    def advance(self, state: TrainState, phase: str, steps: range) -> tuple[TrainState, Metrics]:
        if steps.start != self._next_step:
            self._batches = prefetch(self.batch, range(steps.start, 2**31))
        self._next_step = steps.stop
        rows = []
        for _ in steps:
            batch = next(self._batches)
            make_room(self.programs[phase], state, batch)
            state, metrics = self.programs[phase](state, batch)
            rows.append(metrics)
        return state, jax.tree.map(lambda *values: np.stack(values), *jax.device_get(rows))

    def features(
        self,
        model: Model,
        domain: DomainName,
        augmentation: Augmentation | None = None,
        indices: Int[np.ndarray, " n"] | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        rows = np.arange(len(self.domains[domain])) if indices is None else indices
        seed = model.method.setting.seed
        return model.tuned_features(self._images[domain].take, rows, augmentation, seed)


class TableFeed(Feed):
    """Frozen: the features stay on the device, and one call takes many steps."""

    longest_call = 100

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._plain = {name: self.model.fixed_features(d) for name, d in self.domains.items()}

    def compile(self, phase: str) -> Callable[..., tuple[TrainState, Metrics]]:
        return self._jit(repeat(make_train_step(self.objective, phase, self.encode)))

    def _essential(self, phase: Phase) -> dict[str, list[str]]:
        """The names of the views that need real augmentation, by the name of their table."""
        tables: dict[str, list[str]] = {}
        for name, view in phase.views.items():
            if view.augmentation.essential:
                tables.setdefault(f"{view.batch} {view.augmentation}", []).append(name)
        return tables

    @functools.cached_property
    def _resident(self) -> tuple[Arrays, Any]:
        """Each domain's table [n, dim], the augmented ones [copies, n, dim], and the labels."""
        tables: Arrays = {str(name): table for name, table in self._plain.items()}
        for phase in self.phases.values() if self.model.frozen_backbone else ():
            for table, names in self._essential(phase).items():
                view = phase.views[names[0]]
                copies = [
                    self.model.fixed_features(self.domains[view.domain], view.augmentation, copy)
                    for copy in range(max(2, len(names)))
                ]
                tables[table] = np.stack(copies)
        tables = {name: _padded(table, axis=-2) for name, table in widen(tables).items()}
        return self.devices.replicate((tables, _padded(self.source_labels, axis=0)))

    def encode(
        self, phase: Phase, variables: Arrays, batch: Batch, key: PRNGKeyArray
    ) -> tuple[dict[str, Features], Arrays]:
        """Looks the rows up and adapts them. Two views of an image never get the same copy."""
        views, indices = phase.views, batch.indices
        rows = {
            name: batch.inputs[view.domain][indices[view.batch]] for name, view in views.items()
        }
        for table, names in self._essential(phase).items():
            key, shift_key, *noise_keys = jax.random.split(key, 2 + len(names))
            items = indices[views[names[0]].batch]
            for position, name in enumerate(names):
                if table in batch.inputs:
                    copies = batch.inputs[table]
                    shift = jax.random.randint(shift_key, items.shape, 0, len(copies))
                    rows[name] = copies[(shift + position) % len(copies), items]
                else:
                    rows[name] = perturb(noise_keys[position], rows[name])
        with jax.default_matmul_precision("highest"):
            adapted: Any = Adapter().apply(variables, jnp.concatenate(list(rows.values())))
        return dict(zip(rows, jnp.split(adapted, len(rows)), strict=True)), {}

    def advance(self, state: TrainState, phase: str, steps: range) -> tuple[TrainState, Metrics]:
        indices = {
            name: np.resize(rows, (self.longest_call, rows.shape[1]))
            for name, rows in self.indices(phase, steps).items()
        }
        batches = Batch(self.devices.replicate(indices), *self._resident)
        state, metrics = self.programs[phase](state, batches, np.int32(len(steps)))
        return state, jax.tree.map(lambda rows: rows[: len(steps)], jax.device_get(metrics))

    def features(
        self,
        model: Model,
        domain: DomainName,
        augmentation: Augmentation | None = None,
        indices: Int[np.ndarray, " n"] | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        table = self._plain[domain]
        return model.adapt(table if indices is None else table[indices])


def _padded(array: np.ndarray, axis: int) -> np.ndarray:
    """Rounds the item count up, so that tasks of similar size share one compiled program."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % 4096)
    return np.pad(array, widths)
