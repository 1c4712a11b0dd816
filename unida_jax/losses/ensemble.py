"""Uncertainty from an ensemble of classifiers: CMU (Fu et al., 2020)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.losses.classification import normalized_entropy
from unida_jax.losses.geometry import min_max


def uncertainties(logits: Float[Array, "heads batch classes"]) -> Float[Array, "batch 3"]:
    """Mean entropy, disagreement (the paper's "consistency") and confidence of the heads."""
    probabilities = jax.nn.softmax(logits)
    entropy = normalized_entropy(logits).mean(axis=0)
    disagreement = probabilities.std(axis=0, ddof=1).mean(axis=-1)
    confidence = probabilities.max(axis=-1).mean(axis=0)
    return jnp.stack([entropy, disagreement, confidence], axis=-1)


def familiarity(measures: Float[Array, "batch 3"]) -> Float[Array, " batch"]:
    """The three `uncertainties` as one score, high for images of a source class."""
    entropy, disagreement, confidence = measures.T
    return (1 - entropy + 1 - disagreement + confidence) / 3


def class_weights(
    logits: Float[Array, "n classes"], familiar: Bool[Array, " n"]
) -> Float[Array, " classes"]:
    """Each source class's share of the familiar target images, rescaled to [0, 1]."""
    return min_max(jnp.sum(jax.nn.softmax(logits), axis=0, where=familiar[:, None]))
