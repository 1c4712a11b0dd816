"""DANCE's two target losses (Saito et al., 2020)."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from unida_jax.losses.classification import entropy

_EPSILON = 1e-5


def neighbourhood_clustering(
    logits: Float[Array, "batch classes"],
    embeddings: Float[Array, "batch dim"],
    indices: Int[Array, " batch"],
    bank: Float[Array, "n dim"],
    temperature: float,
) -> Float[Array, ""]:
    """Entropy of each image's choice among the class prototypes and all other target images."""
    # The batch's bank rows would count twice, and no image is its own neighbour: both get −1.
    to_bank = (embeddings @ bank.T).at[:, indices].set(-1)
    to_batch = jnp.where(jnp.eye(len(indices), dtype=bool), -1, embeddings @ embeddings.T)
    choices = jnp.hstack([logits, to_bank / temperature, to_batch / temperature])
    return entropy(choices, _EPSILON).mean()


def entropy_separation(
    logits: Float[Array, "batch classes"], boundary: float, margin: float
) -> Float[Array, ""]:
    """Pushes entropies away from `boundary`, except those within `margin` of it."""
    return -jnp.maximum(jnp.abs(entropy(logits, _EPSILON) - boundary), margin).mean()
