"""`+ssl`: SimSiam on the target, which Extreme UniDA (Fang et al., 2024) adds to UAN and UniOT."""

from dataclasses import dataclass

from unida_jax.data.views import Augmentation, Jitter, View
from unida_jax.losses import simsiam_loss, unit
from unida_jax.methods.context import Head, Step
from unida_jax.methods.interface.base import AddOn, Terms
from unida_jax.models.heads import Mlp, SimSiamProjector

VIEWS = ("strong_1", "strong_2")


@dataclass(frozen=True)
class TwoViews(AddOn):
    """An add-on over SimSiam's two strong views of each target image."""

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
        return dict.fromkeys(VIEWS, View("target", self.augmentation))

    def projector(self) -> Head:
        """SimSiam's projection head."""
        width = self.setting.head_width
        return Head(SimSiamProjector(width, width), self.setting.width)


@dataclass(frozen=True)
class SimSiam(TwoViews):
    """Each view predicts the other's projection, in place of Eq. 5's plain distance."""

    common_only: bool = False
    """Apply the loss to images of common classes alone. This reads target labels."""

    def needs_oracle(self) -> bool:
        return self.common_only

    def weights(self) -> dict[str, float]:
        return {"ssl": self.alpha}

    def heads(self) -> dict[str, Head]:
        width = self.setting.head_width
        predictor = Mlp((width // 4,), width, batch_norm=True, hidden_bias=False)
        return {"ssl_projector": self.projector(), "ssl_predictor": Head(predictor, width)}

    def objective(self, step: Step) -> Terms:
        projections = step.heads("ssl_projector", step.stack(*VIEWS))
        predictions = step.heads("ssl_predictor", projections)
        step.log("ssl_spread", unit(projections[0]).var(axis=0).sum())
        where = step.is_common(VIEWS[0]) if self.common_only else None
        return {"ssl": simsiam_loss(predictions, projections, where)}
