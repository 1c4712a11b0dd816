"""Cross-entropy and entropies of class logits."""

import math

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int


def cross_entropy(
    logits: Float[Array, "batch classes"],
    labels: Int[Array, " batch"],
    where: Bool[Array, " batch"] | None = None,
) -> Float[Array, ""]:
    """Mean softmax cross-entropy over the rows in `where`; 0 if there are none."""
    return masked_mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels), where)


def masked_mean(
    values: Float[Array, " batch"], where: Bool[Array, " batch"] | None
) -> Float[Array, ""]:
    """The mean of the values in `where`; 0 if there are none."""
    if where is None:
        return values.mean()
    return jnp.sum(values, where=where) / jnp.maximum(where.sum(), 1)


def entropy(
    logits: Float[Array, "*batch classes"], epsilon: float = 1e-10, axis: int = -1
) -> Float[Array, "*batch"]:
    """−Σ p ln(p + ε) of the softmax. Each method's published code has its own ε."""
    probabilities = jax.nn.softmax(logits, axis)
    return -jnp.sum(probabilities * jnp.log(probabilities + epsilon), axis)


def normalized_entropy(logits: Float[Array, "*batch classes"]) -> Float[Array, "*batch"]:
    """Entropy as a share of its maximum, ln K."""
    return entropy(logits) / math.log(logits.shape[-1])
