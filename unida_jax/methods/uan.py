"""UAN (You et al., 2019): adversarial alignment of the images that look common to both domains.

Its networks are the feature extractor F (the backbone and a bottleneck), the classifier G, the
adversarial discriminator D and the non-adversarial one D′. Equation numbers are those of Extreme
UniDA (Fang et al., 2024), which restates the objective and whose settings these are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
from jaxtyping import Array, Float

from unida_jax.data.views import SHORT_SIDE
from unida_jax.losses import adversarial, cross_entropy
from unida_jax.losses.geometry import min_max
from unida_jax.methods.context import Arrays, Features, Head, Heads, Step
from unida_jax.methods.interface import schedules
from unida_jax.methods.interface.base import Decision, Method, Problem, Recipe, Setting, Terms
from unida_jax.models.heads import Linear, Mlp

# The paper's networks, and the names of their parameters in a checkpoint.
F, G, D, D_PRIME = "bottleneck", "classifier", "discriminator", "domain_similarity"
BOTTLENECK = 256
LAMBDA = 0.5
"""The weight of the adversarial loss in Eq. 3."""
W_0 = -0.5
"""A target image whose transferability is below this is unknown."""
SOURCE_TEMPERATURE = 10.0
Weights = Float[Array, " batch"]


def recipe(problem: Problem) -> Recipe:
    """10,000 steps of 36 images, at a rate of 0.001 on Office-31 and VisDA, and 0.01 elsewhere."""
    rate = 0.001 if problem.benchmark in ("office31", "visda") else 0.01
    return Recipe(problem.steps(10_000), batch_size=36, learning_rate=rate).or_frozen(problem)


def classifier(setting: Setting) -> dict[str, Head]:
    """F's bottleneck and G, both linear."""
    return {
        F: Head(Linear(BOTTLENECK), setting.width),
        G: Head(Linear(setting.num_classes), BOTTLENECK),
    }


def discriminator(setting: Setting) -> Head:
    """The form of both D and D′."""
    width = 256 if setting.frozen else 1024
    return Head(Mlp((width, width), 1, dropout=0.5), BOTTLENECK)


def reversal(step: Step, horizon: int) -> Float[Array, ""]:
    """The official code advances its ramp once for each domain, so twice a step."""
    return schedules.reversal_ramp(2 * step.count / horizon)


def alignment_loss(
    step: Step, z: Float[Array, "2 batch dim"], weights: Sequence[Weights], horizon: int
) -> Float[Array, ""]:
    """Eq. 2: D's weighted loss on source and target. Reversing it below D gives Eq. 3's minimax."""
    reversed_below = adversarial.reverse_gradient(z, reversal(step, horizon))
    source, target = step.heads(D, reversed_below)[..., 0]
    return adversarial.domain_loss(source, target, *weights)


@dataclass(frozen=True)
class UAN(Method):
    """Transferability, which is D′'s output less G's entropy, weights Eq. 2 and rejects images."""

    augmentation = SHORT_SIDE
    threshold = -W_0

    double_softmax: bool = False
    """Apply the cross-entropy to probabilities, as the official code does."""

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        # W_0 suits the official loss, so published scores need it. But it can lose whole classes.
        return replace(recipe(problem), options={"double_softmax": problem.as_published})

    def weights(self) -> dict[str, float]:
        # On frozen features the published weight draws known images to the wrong classes.
        alignment = 0.1 if self.setting.frozen else LAMBDA
        return {"classification": 1.0, "adversarial": alignment, "domain_similarity": 1.0}

    def heads(self) -> dict[str, Head]:
        return classifier(self.setting) | dict.fromkeys([D, D_PRIME], discriminator(self.setting))

    def logits(self, heads: Heads, features: Features) -> Float[Array, "batch classes"]:
        return heads(G, heads(F, features))

    def objective(self, step: Step) -> Terms:
        z = step.heads(F, step.stack("source", "target"))
        source_logits, target_logits = step.heads(G, z)
        # D′ only measures how alike the domains are, so it must not change F.
        source_similarity, target_similarity = step.heads(D_PRIME, jax.lax.stop_gradient(z))[..., 0]
        scores = [
            -adversarial.transferability(source_logits / SOURCE_TEMPERATURE, source_similarity),
            adversarial.transferability(target_logits, target_similarity),
        ]
        step.log_alignment(*map(min_max, scores))
        weights = [adversarial.relative_weights(score) for score in scores]  # w_s and w_t
        if self.double_softmax:
            source_logits = jax.nn.softmax(source_logits)
        return {
            "classification": cross_entropy(source_logits, step.labels()),  # Eq. 1
            "adversarial": alignment_loss(step, z, weights, self.setting.horizon),
            "domain_similarity": adversarial.domain_loss(source_similarity, target_similarity),
        }

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        z = heads(F, features)
        logits, similarity = heads(G, z), heads(D_PRIME, z)[:, 0]
        return Decision.ranked(logits, -adversarial.transferability(logits, similarity))
