"""The baseline: train on the source alone, and reject target images of high entropy."""

from dataclasses import dataclass

from jaxtyping import Array, Float

from unida_jax.data.views import SHORT_SIDE, View
from unida_jax.losses import cross_entropy
from unida_jax.methods.base import Method, Problem, Recipe, Terms
from unida_jax.methods.context import Features, Head, Heads, Step
from unida_jax.models.heads import Linear

BOTTLENECK = 256


@dataclass(frozen=True)
class BottleneckClassifier(Method):
    """UAN's classifier and recipe, which every run of Extreme UniDA but UniOT's shares."""

    augmentation = SHORT_SIDE

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        # On frozen features the higher rate makes the head too confident for the entropy rule.
        gentle = problem.frozen or problem.benchmark in ("office31", "visda")
        return Recipe(problem.steps(), learning_rate=0.001 if gentle else 0.01)

    def heads(self) -> dict[str, Head]:
        return {
            "bottleneck": Head(Linear(BOTTLENECK), self.setting.width),
            "classifier": Head(Linear(self.setting.num_classes), BOTTLENECK),
        }

    def logits(self, heads: Heads, features: Features) -> Float[Array, "batch classes"]:
        return heads("classifier", heads("bottleneck", features))


@dataclass(frozen=True)
class SourceOnly(BottleneckClassifier):
    """No target pass, so BatchNorm sees only the source."""

    def views(self) -> dict[str, View]:
        return {"source": View("source", self.augmentation)}

    def objective(self, step: Step) -> Terms:
        return {"classification": cross_entropy(step.logits("source"), step.labels())}
