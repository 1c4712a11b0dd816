"""`+ssl`: SimSiam on the target, which Extreme UniDA (Fang et al., 2024) adds to UAN and UniOT."""

from dataclasses import dataclass

import jax.numpy as jnp
import optax

from unida_jax.data.views import Augmentation, Jitter, View
from unida_jax.errors import UserError, check_choice
from unida_jax.losses import simsiam_loss, unit
from unida_jax.losses.classification import masked_mean
from unida_jax.methods.context import Head, Step
from unida_jax.methods.interface.base import AddOn, Optimizer, Terms
from unida_jax.models.heads import Mlp, SimSiamProjector

VIEWS = ("strong_1", "strong_2")


@dataclass(frozen=True)
class TwoViews(AddOn):
    """An add-on over SimSiam's two strong views of each target image."""

    track_views: bool = False
    """Let the strong views enter BatchNorm's running statistics, as the method's own views do."""

    augmentation = Augmentation(
        keep_aspect=True,
        min_area=0.2,
        jitter=Jitter(0.4, 0.4, 0.4, 0.1),
        grey_rate=0.2,
        blur_rate=0.5,
        essential=True,
    )

    @property
    def alpha(self) -> float:
        """The weight α of the self-supervised loss in the paper's Eq. 6."""
        return 0.2 if self.setting.benchmark == "office31" else 0.5

    def views(self) -> dict[str, View]:
        return dict.fromkeys(VIEWS, View("target", self.augmentation, tracked=self.track_views))

    def projector(self) -> Head:
        """SimSiam's projection head."""
        width = self.setting.head_width
        return Head(SimSiamProjector(width, width), self.setting.width)


@dataclass(frozen=True)
class SimSiam(TwoViews):
    """Each view predicts the other's projection. The paper prints Eq. 5, but describes this."""

    loss: str = "simsiam"
    """ "simsiam", or "distance" for Eq. 5, the squared distance between the views' features."""
    head_rate: float = 1e-3
    """Adam's constant rate for the projector and predictor. 0 trains them as the method's heads."""
    common_only: bool = False
    """Apply the loss to images of common classes alone. This reads target labels."""

    def __post_init__(self) -> None:
        check_choice("self-supervised loss", self.loss, ["simsiam", "distance"])
        if self.head_rate < 0:
            raise UserError(f"options.head_rate must be at least 0, not {self.head_rate}.")

    def needs_oracle(self) -> bool:
        return self.common_only

    def weights(self) -> dict[str, float]:
        return {"ssl": self.alpha}

    def heads(self) -> dict[str, Head]:
        if self.loss == "distance":
            return {}
        width = self.setting.head_width
        predictor = Mlp((width // 4,), width, batch_norm=True, hidden_bias=False)
        return {"ssl_projector": self.projector(), "ssl_predictor": Head(predictor, width)}

    def optimizers(self) -> dict[str, Optimizer]:
        # At α times a fine-tuning rate these fresh heads would hardly train. Adam's steps do not
        # depend on α, which is left to say how hard the loss pulls on the backbone.
        own = dict.fromkeys(self.heads(), lambda *_: optax.adam(self.head_rate))
        return super().optimizers() | (own if self.head_rate else {})

    def objective(self, step: Step) -> Terms:
        features = step.stack(*VIEWS)
        where = step.is_common(VIEWS[0]) if self.common_only else None
        if self.loss == "distance":
            step.log("ssl_spread", unit(features[0]).var(axis=0).sum())
            return {"ssl": masked_mean(jnp.square(features[0] - features[1]).sum(axis=1), where)}
        projections = step.heads("ssl_projector", features)
        predictions = step.heads("ssl_predictor", projections)
        step.log("ssl_spread", unit(projections[0]).var(axis=0).sum())
        return {"ssl": simsiam_loss(predictions, projections, where)}
