"""Self-supervised losses over two views of each image."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from unida_jax.losses.classification import masked_mean
from unida_jax.losses.geometry import squared_distances, unit


def simsiam_loss(
    predictions: Float[Array, "2 batch dim"],
    projections: Float[Array, "2 batch dim"],
    where: Bool[Array, " batch"] | None = None,
) -> Float[Array, ""]:
    """Minus the cosine of one view's prediction and the other's projection (Chen and He, 2021)."""
    # The projection is a fixed teacher: otherwise a constant embedding would reach the minimum.
    teachers = jax.lax.stop_gradient(unit(projections[::-1]))
    return -masked_mean(jnp.sum(unit(predictions) * teachers, axis=-1).mean(axis=0), where)


def info_nce(
    projections: Float[Array, "2 batch dim"], temperature: float = 0.1
) -> Float[Array, ""]:
    """Cross-entropy of picking an item's other view among the 2B − 1 others, by cosine."""
    return info_nce_costs(projections, temperature).mean()


def info_nce_costs(
    projections: Float[Array, "2 batch dim"], temperature: float = 0.1
) -> Float[Array, " 2*batch"]:
    """`info_nce` for each item: the first views, and then the second."""
    items = unit(jnp.concatenate(projections))
    count = len(items)
    logits = jnp.where(jnp.eye(count, dtype=bool), -jnp.inf, items @ items.T / temperature)
    partners = jnp.roll(jnp.arange(count), count // 2)
    return optax.softmax_cross_entropy_with_integer_labels(logits, partners)


def alignment_loss(embeddings: Float[Array, "2 batch dim"]) -> Float[Array, ""]:
    """Mean squared distance between an image's two unit embeddings (Wang and Isola, 2020)."""
    return jnp.sum((embeddings[0] - embeddings[1]) ** 2, axis=-1).mean()


def uniformity_loss(embeddings: Float[Array, "batch dim"]) -> Float[Array, ""]:
    """ln mean exp(−2‖z_i − z_j‖²) over pairs of unit embeddings (Wang and Isola, 2020)."""
    count = len(embeddings)
    energies = -2 * squared_distances(embeddings, embeddings)
    total = jax.nn.logsumexp(energies, where=~jnp.eye(count, dtype=bool))
    return total - jnp.log(count * (count - 1))
