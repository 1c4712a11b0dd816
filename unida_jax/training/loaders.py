"""Puts what the steps read on the devices: decoded images, or tables of cached features."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from unida_jax.data.cache.image_cache import ImageCache
from unida_jax.data.domain import Domain
from unida_jax.data.views import Augmentation, DomainName
from unida_jax.methods.context import Arrays
from unida_jax.methods.interface.base import Phase
from unida_jax.platform.compiler import on_cpu
from unida_jax.training.batches import Stretch
from unida_jax.training.devices import Devices
from unida_jax.training.encoders import augmented_tables
from unida_jax.training.model import Model
from unida_jax.training.prefetch import prefetch
from unida_jax.training.state import widen
from unida_jax.training.step import Batch

Loaded = tuple[Stretch, list[Batch]]
"""A stretch, and the input of each call of its program."""


class ImageLoader:
    """For fine-tuning. Each step gets its images from the cache of decoded ones."""

    def __init__(
        self,
        domains: Mapping[DomainName, Domain],
        source_labels: Int[np.ndarray, " n"],
        devices: Devices,
        side: int,
    ) -> None:
        # On a CPU the host has nothing to hide behind the device's work, and steps are long.
        self.longest_stretch = 1 if on_cpu() else 10
        self._domains, self._devices = domains, devices
        self._images = {name: ImageCache(domain, side) for name, domain in domains.items()}
        self._labels = devices.replicate(source_labels)

    def stream(self, stretches: Iterable[Stretch]) -> Iterator[Loaded]:
        """Loads each stretch while the one before it runs."""
        return prefetch(self.load, stretches, ahead=1)

    def load(self, stretch: Stretch) -> Loaded:
        """A batch for each step."""
        images = {view.batch: self._images[view.domain] for view in stretch.views.values()}
        batches = []
        for row in range(len(stretch.steps)):
            indices = {name: rows[row] for name, rows in stretch.indices.items()}
            inputs = {n: self._devices.scatter(images[n].take, indices[n]) for n in indices}
            batches.append(Batch(self._devices.replicate(indices), inputs, self._labels))
        return stretch, batches

    def features(
        self,
        model: Model,
        domain: DomainName,
        augmentation: Augmentation | None = None,
        indices: Int[np.ndarray, " n"] | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        """`Passes.features` under the variables of `model`."""
        rows = np.arange(len(self._domains[domain])) if indices is None else indices
        seed = model.method.setting.seed
        return model.tuned_features(self._images[domain].take, rows, augmentation, seed)


class TableLoader:
    """For frozen runs. The features stay on the device, and one call takes a whole stretch."""

    longest_stretch = 100

    def __init__(
        self,
        phases: Mapping[str, Phase],
        domains: Mapping[DomainName, Domain],
        source_labels: Int[np.ndarray, " n"],
        devices: Devices,
        read: Callable[..., Float[np.ndarray, "n dim"]],
    ) -> None:
        """`read` is `Model.fixed_features`."""
        self._phases, self._domains, self._devices = phases, domains, devices
        self._source_labels, self._read = source_labels, read
        self._plain = {name: read(domain) for name, domain in domains.items()}

    def stream(self, stretches: Iterable[Stretch]) -> Iterator[Loaded]:
        """Only indices travel, which is too quick to be worth a thread."""
        yield from map(self.load, stretches)

    def load(self, stretch: Stretch) -> Loaded:
        """One batch with a row of indices for each step, in a shape that never changes."""
        indices = {
            name: np.resize(rows, (self.longest_stretch, rows.shape[1]))
            for name, rows in stretch.indices.items()
        }
        return stretch, [Batch(self._devices.replicate(indices), *self._resident)]

    def features(
        self,
        model: Model,
        domain: DomainName,
        augmentation: Augmentation | None = None,
        indices: Int[np.ndarray, " n"] | None = None,
    ) -> Float[np.ndarray, "n dim"]:
        """`Passes.features` under the variables of `model`."""
        table = self._plain[domain]
        return model.adapt(table if indices is None else table[indices])

    @functools.cached_property
    def _resident(self) -> tuple[Arrays, Any]:
        """Each domain's table [n, dim], the augmented ones [copies, n, dim], and the labels."""
        tables: Arrays = {str(name): table for name, table in self._plain.items()}
        has_images = self._domains["source"].features is None
        for phase in self._phases.values() if has_images else ():
            for table, names in augmented_tables(phase).items():
                view = phase.views[names[0]]
                copies = [
                    self._read(self._domains[view.domain], view.augmentation, copy)
                    for copy in range(max(2, len(names)))
                ]
                tables[table] = np.stack(copies)
        tables = {name: _padded(table, axis=-2) for name, table in widen(tables).items()}
        return self._devices.replicate((tables, _padded(self._source_labels, axis=0)))


Loader = ImageLoader | TableLoader


def _padded(array: np.ndarray, axis: int) -> np.ndarray:
    """Rounds the item count up, so that tasks of similar size share one compiled program."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % 4096)
    return np.pad(array, widths)
