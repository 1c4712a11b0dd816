"""Lengths, distances and rescaling, with finite gradients at zero."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def unit(x: Float[Array, "*shape"], axis: int = -1) -> Float[Array, "*shape"]:
    """Scales each vector to length 1. A zero vector stays zero and gets an ordinary gradient."""
    squared = jnp.sum(x * x, axis, keepdims=True)
    return x / jnp.sqrt(jnp.where(squared > 1e-24, squared, 1))


def squared_distances(x: Float[Array, "n dim"], y: Float[Array, "m dim"]) -> Float[Array, "n m"]:
    """‖x_i − y_j‖² from one matrix product."""
    # Centring keeps the expansion from cancelling when the vectors share a large offset.
    centre = y.mean(axis=0)
    x, y = x - centre, y - centre
    products = jnp.matmul(x, y.T, precision="highest")
    return jnp.maximum(jnp.sum(x * x, 1)[:, None] + jnp.sum(y * y, 1) - 2 * products, 0)


def rescale(
    x: Float[Array, "*shape"], low: Float[Array, "..."], high: Float[Array, "..."]
) -> Float[Array, "*shape"]:
    """Maps `low` to 0 and `high` to 1; everything maps to 1 where the two are equal."""
    spread = high > low
    return jnp.where(spread, (x - low) / jnp.where(spread, high - low, 1), 1)


def min_max(x: Float[Array, " n"]) -> Float[Array, " n"]:
    """Rescales a vector to span [0, 1]; a constant one becomes ones."""
    return rescale(x, x.min(), x.max())
