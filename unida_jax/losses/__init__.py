"""Pure functions of arrays, a file per idea. They know nothing of Flax, configs or files."""

from unida_jax.losses.adversarial import domain_loss, reverse_gradient
from unida_jax.losses.classification import cross_entropy, entropy, normalized_entropy
from unida_jax.losses.contrastive import alignment_loss, info_nce, simsiam_loss, uniformity_loss
from unida_jax.losses.geometry import squared_distances, unit
from unida_jax.losses.one_vs_all import one_vs_all_loss, open_entropy
from unida_jax.losses.soft_contrastive import soft_contrastive_loss, t_similarity
from unida_jax.losses.transport import balanced_plan, unbalanced_plan

__all__ = [
    "alignment_loss",
    "balanced_plan",
    "cross_entropy",
    "domain_loss",
    "entropy",
    "info_nce",
    "normalized_entropy",
    "one_vs_all_loss",
    "open_entropy",
    "reverse_gradient",
    "simsiam_loss",
    "soft_contrastive_loss",
    "squared_distances",
    "t_similarity",
    "unbalanced_plan",
    "uniformity_loss",
    "unit",
]
