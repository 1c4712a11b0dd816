"""The device mesh, and what JAX must be told before a run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Int


@dataclass(frozen=True)
class Devices:
    """One data-parallel axis. Images are split along it; everything else is replicated."""

    mesh: Mesh

    @classmethod
    def of(cls, devices: Sequence[Any]) -> "Devices":
        """A mesh with an automatic axis, on which the compiler inserts all communication."""
        ordered = sorted(devices, key=lambda device: (device.process_index, device.id))
        return cls(Mesh(np.array(ordered), ("batch",)))

    @property
    def replicated(self) -> NamedSharding:
        """A copy on every device."""
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def split(self) -> NamedSharding:
        """The first axis divided among the devices."""
        return NamedSharding(self.mesh, PartitionSpec("batch"))

    def replicate(self, arrays: Any) -> Any:
        """Copies host arrays, which all hosts have alike, to every device."""
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(self.replicated, np.asarray(x)), arrays
        )

    def scatter(self, load: Callable[[np.ndarray], Any], rows: Int[np.ndarray, " batch"]) -> Any:
        """Loads this host's share of `rows`, padded by repetition to divide among the devices."""
        size = self.mesh.size
        shares = np.resize(rows, (size, -(-len(rows) // size)))
        own = [device.process_index == jax.process_index() for device in self.mesh.devices]
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(self.split, x),
            load(shares[own].ravel()),
        )


def numerics(precision: str) -> AbstractContextManager:
    """The context in which a run computes, whatever the program around it has set."""
    return jax.enable_x64(precision == "float64")
