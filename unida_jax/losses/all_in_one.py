"""NSCL's All-in-One loss: one softmax over the known and unknown logits of the likely classes."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from unida_jax.losses.one_vs_all import PairLogits, positive_and_negative


def all_in_one_terms(
    logits: PairLogits, labels: Int[Array, " batch"], top_k: int = 20, true_margin: bool = False
) -> tuple[Float[Array, ""], Float[Array, ""], Float[Array, ""]]:
    """The positive, negative and margin terms, over the true class and the likeliest others.

    The margin is −ln σ(known − largest unknown probability). The released code takes the largest
    known probability there; the paper (`true_margin`) takes the true class's.
    """
    classes = logits.shape[-1]
    ranking = jnp.where(jax.nn.one_hot(labels, classes, dtype=bool), jnp.inf, logits[:, 1])
    _, kept = jax.lax.top_k(ranking, min(top_k, classes))  # The true class is now column 0.
    kept_logits = jnp.take_along_axis(logits, kept[:, None], axis=2)
    probabilities = jax.nn.softmax(kept_logits, axis=(1, 2))
    positive, negative = positive_and_negative(probabilities, jnp.zeros_like(labels))
    unknown, known = probabilities[:, 0], probabilities[:, 1]
    lead = (known[:, 0] if true_margin else known.max(axis=1)) - unknown.max(axis=1)
    return positive, negative, -jax.nn.log_sigmoid(lead).mean()
