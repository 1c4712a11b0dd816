"""Extreme UniDA's baseline (Fang et al., 2024): Eq. 1 alone, with UAN's classifier and rates."""

from dataclasses import dataclass

from jaxtyping import Array, Float

from unida_jax.data.views import SHORT_SIDE, View
from unida_jax.losses import cross_entropy
from unida_jax.methods import uan
from unida_jax.methods.context import Features, Head, Heads, Step
from unida_jax.methods.interface.base import Method, Problem, Recipe, Terms


@dataclass(frozen=True)
class SourceOnly(Method):
    """No target pass, so BatchNorm sees only the source."""

    augmentation = SHORT_SIDE
    threshold = 0.5
    """Of the prediction's entropy, as a share of its maximum ln K."""

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        return uan.recipe(problem)

    def heads(self) -> dict[str, Head]:
        return uan.classifier(self.setting)

    def views(self) -> dict[str, View]:
        return {"source": View("source", self.augmentation)}

    def logits(self, heads: Heads, features: Features) -> Float[Array, "batch classes"]:
        return heads(uan.G, heads(uan.F, features))

    def objective(self, step: Step) -> Terms:
        return {"classification": cross_entropy(step.logits("source"), step.labels())}
