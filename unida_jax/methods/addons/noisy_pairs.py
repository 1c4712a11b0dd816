"""`+noisy_pairs`: `+scl` with some pairs corrupted on purpose, for the study of view noise."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.errors import UserError
from unida_jax.losses.contrastive import info_nce_costs
from unida_jax.losses.soft_contrastive import pair_costs
from unida_jax.methods.addons.scl import SCL
from unida_jax.methods.context import Step
from unida_jax.methods.interface.base import Terms


@dataclass(frozen=True)
class NoisyPairs(SCL):
    """The first images of each shuffled batch get another image's second view."""

    pair_noise: float = 0.2
    """The share of corrupted pairs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.pair_noise <= 1 or self.contrastive == "none":
            raise UserError(
                "+noisy_pairs needs an options.pair_noise from 0 to 1, and an options.contrastive "
                "of soft or infonce."
            )

    def objective(self, step: Step) -> Terms:
        first, second = step.stack(*self.views())
        count = round(self.pair_noise * len(first))
        features = jnp.stack([first, second.at[:count].set(jnp.roll(second, -1, axis=0)[:count])])
        projections = step.heads("scl_projector", features)
        positives, total = self.positive_costs(features, projections)
        step.log("noisy_loss_share", 100 * positives[:count].sum() / total)
        return self.contrast(features, projections)

    def positive_costs(
        self, features: Float[Array, "2 batch dim"], projections: Float[Array, "2 batch width"]
    ) -> tuple[Float[Array, " batch"], Float[Array, ""]]:
        """What each image's pair of views costs, and what all pairs cost."""
        if self.contrastive == "infonce":
            costs = info_nce_costs(projections).reshape(2, -1).sum(axis=0)
            return costs, costs.sum()
        costs = pair_costs(*self.similarities(features, projections))
        return 2 * jnp.diagonal(costs, features.shape[1]), costs.sum()
