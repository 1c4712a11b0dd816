"""Losses on a pair of logits per class: row 0 says "not this class" and row 1 "this class"."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from unida_jax.losses.classification import entropy

PairLogits = Float[Array, "batch 2 classes"]
_EPSILON = 1e-8


def positive_and_negative(
    probabilities: Float[Array, "batch 2 classes"], labels: Int[Array, " batch"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The cost of accepting the true class, and of rejecting the hardest other class."""
    true = jax.nn.one_hot(labels, probabilities.shape[-1], dtype=bool)
    costs = -jnp.log(probabilities + _EPSILON)
    positive = jnp.sum(costs[:, 1], axis=1, where=true)
    negative = jnp.max(jnp.where(true, -jnp.inf, costs[:, 0]), axis=1)
    return positive.mean(), negative.mean()


def one_vs_all_loss(logits: PairLogits, labels: Int[Array, " batch"]) -> Float[Array, ""]:
    """OVANet's hard-negative loss, with a softmax per class (Saito and Saenko, 2021)."""
    positive, negative = positive_and_negative(jax.nn.softmax(logits, axis=1), labels)
    return (positive + negative) / 2


def open_entropy(logits: PairLogits) -> Float[Array, ""]:
    """Mean entropy of the classes' two-way decisions."""
    return entropy(logits, _EPSILON, axis=1).mean()


def rejection(logits: PairLogits, classes: Int[Array, " batch"]) -> Float[Array, " batch"]:
    """The probability that each row is not of the given class."""
    return jax.nn.softmax(logits, axis=1)[jnp.arange(len(classes)), 0, classes]


def mixup_loss(logits: PairLogits, labels: Int[Array, " batch"]) -> Float[Array, ""]:
    """MLNet: a blend of source and target features is not of the source's class."""
    return -jnp.log(rejection(logits, labels) + _EPSILON).mean()


def consistency_loss(
    closed_logits: Float[Array, "batch classes"], open_logits: PairLogits
) -> Float[Array, ""]:
    """MLNet: minus the mean product of the two heads' probabilities of each class."""
    return -jnp.mean(jax.nn.softmax(closed_logits) * jax.nn.softmax(open_logits, axis=1)[:, 1])
