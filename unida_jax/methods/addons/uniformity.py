"""`+uniformity`: alignment and uniformity on the target, from Extreme UniDA's later version."""

from dataclasses import dataclass

from unida_jax.losses import alignment_loss, uniformity_loss, unit
from unida_jax.methods.addons.ssl import VIEWS, TwoViews
from unida_jax.methods.context import Head, Step
from unida_jax.methods.interface.base import Terms


@dataclass(frozen=True)
class Uniformity(TwoViews):
    """An image's views attract each other, and different images repel."""

    def weights(self) -> dict[str, float]:
        return {"alignment": self.alpha, "uniformity": self.alpha}

    def heads(self) -> dict[str, Head]:
        return {"uniformity_projector": self.projector()}

    def objective(self, step: Step) -> Terms:
        embeddings = unit(step.heads("uniformity_projector", step.stack(*VIEWS)))
        return {
            "alignment": alignment_loss(embeddings),
            "uniformity": (uniformity_loss(embeddings[0]) + uniformity_loss(embeddings[1])) / 2,
        }
