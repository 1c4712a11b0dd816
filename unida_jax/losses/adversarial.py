"""Weighted domain-adversarial alignment (Ganin and Lempitsky, 2015; You et al., 2019)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.losses.classification import normalized_entropy
from unida_jax.losses.geometry import min_max


def reverse_gradient(
    x: Float[Array, "*shape"], coefficient: Float[Array, ""] | float
) -> Float[Array, "*shape"]:
    """The identity, whose gradient is multiplied by −coefficient."""
    fixed = jax.lax.stop_gradient(x)
    return fixed - jnp.asarray(coefficient, x.dtype) * (x - fixed)


def domain_loss(
    source_logits: Float[Array, " batch"],
    target_logits: Float[Array, " batch"],
    source_weights: Float[Array, " batch"] | float = 1.0,
    target_weights: Float[Array, " batch"] | float = 1.0,
) -> Float[Array, ""]:
    """−mean(w_s ln d_s) − mean(w_t ln(1 − d_t)), where d = σ(logit) is the chance of "source".

    Extreme UniDA (Fang et al., 2024), Eq. 2.
    """
    source_weights, target_weights = jax.lax.stop_gradient((source_weights, target_weights))
    source = source_weights * jax.nn.log_sigmoid(source_logits)
    target = target_weights * jax.nn.log_sigmoid(-target_logits)
    return -source.mean() - target.mean()


def transferability(
    class_logits: Float[Array, "batch classes"], domain_logits: Float[Array, " batch"]
) -> Float[Array, " batch"]:
    """UAN's score: how source-like an image looks, less how unsure the classifier is of it.

    It is high for common target images, and for source-private source images.
    """
    return jax.nn.sigmoid(domain_logits) - normalized_entropy(class_logits)


def relative_weights(scores: Float[Array, " batch"]) -> Float[Array, " batch"]:
    """Scores as weights whose least is 0 and whose mean is 1."""
    weights = min_max(scores)
    return weights / weights.mean()
