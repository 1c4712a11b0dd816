"""UniOT's common-class detection with adaptive filling (Chang et al., 2022), in static shapes."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from unida_jax.losses import transport
from unida_jax.losses.geometry import unit

Draw = Callable[[Bool[Array, " n"], int], Int[Array, " count"]]
"""Draws `count` row numbers uniformly, with replacement, among the true entries."""


class Detection(NamedTuple):
    """What an unbalanced plan says of its rows."""

    plan: transport.TransportPlan
    size: Int[Array, ""]
    """How many rows have mass, fillers included."""

    @property
    def shares(self) -> Float[Array, "n classes"]:
        """The plan, normalised to sum to 1."""
        return self.plan.matrix / self.plan.matrix.sum()

    @property
    def labels(self) -> Int[Array, " n"]:
        """The class that takes most of each row."""
        return self.shares.argmax(axis=1)

    @property
    def class_mass(self) -> Float[Array, " classes"]:
        """Each class's share of the plan."""
        return self.shares.sum(axis=0)

    @property
    def confident(self) -> Bool[Array, " n"]:
        """Rows that send one class more than an average row holds."""
        return self.shares.max(axis=1) > 1 / self.size

    @property
    def selected(self) -> Bool[Array, " n"]:
        """Confident rows whose class takes at least an average class's share."""
        mass = self.class_mass
        return self.confident & (mass[self.labels] >= 1 / len(mass))


def detect(
    cosines: Float[Array, "n classes"],
    present: Bool[Array, " n"],
    class_marginal: Float[Array, " classes"],
    rounds: int,
) -> Detection:
    """Transports the `present` rows, with equal mass, to the classes."""
    size = present.sum()
    mass = (present / size).astype(cosines.dtype)
    return Detection(transport.unbalanced_plan(cosines, mass, class_marginal, rounds), size)


def fill(
    embeddings: Float[Array, "n dim"],
    prototypes: Float[Array, "classes dim"],
    class_marginal: Float[Array, " classes"],
    draw: Draw,
    boundary: float,
    rounds: int,
) -> tuple[Float[Array, "2*n classes"], Bool[Array, " 2*n"]]:
    """Cosines of the real rows and then of fillers that balance near and far rows; which exist.

    If few rows lie within `boundary` of a prototype, the fillers copy selected rows. If most do,
    each filler is a row moved halfway to its least similar prototype.
    """
    count = len(embeddings)
    cosines = embeddings @ prototypes.T
    surplus = 2 * jnp.sum(cosines.max(axis=1) > boundary) - count
    real = jnp.ones(count, bool)
    candidates = jax.lax.cond(
        surplus < 0, lambda: detect(cosines, real, class_marginal, rounds).selected, lambda: real
    )
    rows = draw(candidates, count)
    far = unit(embeddings[rows] + prototypes[cosines[rows].argmin(axis=1)]) @ prototypes.T
    fillers = jnp.where(surplus < 0, cosines[rows], far)
    used = (jnp.arange(count) < jnp.abs(surplus)) & candidates.any()
    return jnp.concatenate([cosines, fillers]), jnp.concatenate([real, used])
