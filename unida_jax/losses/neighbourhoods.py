"""MLNet's neighbourhood invariance (Lu et al., 2024).

Neighbour sets are stored as bits, n²/8 bytes: exact however large a set grows, and 32 times
smaller than the table of overlaps, whose rows are computed when a batch needs them.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from unida_jax.losses.geometry import unit

_BLOCK = 256


def bank_similarities(
    features: Float[Array, "batch dim"], indices: Int[Array, " batch"], bank: Float[Array, "n dim"]
) -> Float[Array, "batch n"]:
    """Cosines to a bank of unit rows, with −1 for each image's own row."""
    return (unit(features) @ bank.T).at[jnp.arange(len(indices)), indices].set(-1)


def neighbours(similarities: Float[Array, "batch n"], ratio: float) -> Bool[Array, "batch n"]:
    """The rows more than `ratio` times as similar as the nearest one."""
    return similarities > ratio * similarities.max(axis=1, keepdims=True)


def empty_sets(size: int) -> UInt32[Array, "n words"]:
    """Neighbour sets without members."""
    return jnp.zeros((size, -(-size // 32)), jnp.uint32)


def neighbour_sets(bank: Float[Array, "n dim"], ratio: float) -> UInt32[Array, "n words"]:
    """Every row's `neighbours`, as bits."""

    def packed(index: Int[Array, ""]) -> UInt32[Array, " words"]:
        members = neighbours(bank_similarities(bank[index][None], index[None], bank), ratio)[0]
        bits = jnp.pad(members, (0, -len(bank) % 32)).reshape(-1, 32).astype(jnp.uint32)
        return jnp.sum(bits << jnp.arange(32, dtype=jnp.uint32), axis=1, dtype=jnp.uint32)

    return jax.lax.map(packed, jnp.arange(len(bank)), batch_size=_BLOCK)


def jaccard(
    sets: UInt32[Array, "n words"], indices: Int[Array, " batch"]
) -> Float[Array, "batch n"]:
    """|A_i ∩ A_j| / |A_i ∪ A_j| for the batch's i and every j; 0 for i = j and for empty sets."""

    def count(bits: UInt32[Array, "n words"]) -> Float[Array, " n"]:
        return jax.lax.population_count(bits).sum(axis=1).astype(float)

    sizes = count(sets)
    shared = jax.lax.map(lambda own: count(own & sets), sets[indices])
    overlap = shared / jnp.maximum(sizes[indices, None] + sizes - shared, 1)
    return overlap.at[jnp.arange(len(indices)), indices].set(0)


def neighbourhood_loss(
    similarities: Float[Array, "batch n"],
    overlap: Float[Array, "batch n"],
    ratio: float,
    scale: float,
) -> Float[Array, ""]:
    """Pulls each image to its neighbours, as far as they share their own neighbours with it."""
    members = neighbours(similarities, ratio)
    costs = -overlap * jnp.log(jax.nn.softmax(scale * similarities) + 1e-8)
    return jnp.mean(jnp.sum(costs, axis=1, where=members) / jnp.maximum(members.sum(axis=1), 1))
