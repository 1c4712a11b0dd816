"""UniOT's private-class discovery: clustering the target over learnt prototypes."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from unida_jax.losses.transport import balanced_plan


def nearest_neighbours(
    embeddings: Float[Array, "batch dim"],
    indices: Int[Array, " batch"],
    queue: Float[Array, "length dim"],
    queue_indices: Int[Array, " length"],
) -> Float[Array, "batch dim"]:
    """Each image's most similar other image, from the queue or, with its gradient, the batch."""
    pool = jnp.concatenate([queue, embeddings])
    stale = jnp.isin(queue_indices, indices)
    itself = jnp.eye(len(indices), dtype=bool)
    excluded = jnp.hstack([jnp.broadcast_to(stale, (len(indices), len(queue))), itself])
    nearest = jnp.where(excluded, -jnp.inf, embeddings @ pool.T).argmax(axis=1)
    return pool[nearest]


def cluster_targets(cosines: Float[Array, "n prototypes"]) -> Float[Array, "n prototypes"]:
    """Soft cluster labels that use all prototypes about equally."""
    return len(cosines) * balanced_plan(cosines)


def discovery_losses(
    anchors: Float[Array, "batch prototypes"],
    neighbours: Float[Array, "batch prototypes"],
    context: Float[Array, "extra prototypes"],
    temperature: float,
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """From cosines: each image predicts its own cluster (global), and its neighbour's (local)."""
    batch = len(anchors)
    targets = cluster_targets(jnp.concatenate([anchors, neighbours, context]))
    own, neighbouring = targets[:batch], targets[batch : 2 * batch]

    def cost(cosines: Array, labels: Array) -> Float[Array, ""]:
        return optax.softmax_cross_entropy(cosines / temperature, labels).mean()

    return cost(anchors, own), (cost(anchors, neighbouring) + cost(neighbours, own)) / 2
