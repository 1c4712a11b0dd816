"""UAN (You et al., 2019): adversarial alignment of the images that look common to both domains."""

from dataclasses import dataclass

import jax
from jaxtyping import Array, Float

from unida_jax.losses import adversarial, cross_entropy
from unida_jax.losses.geometry import min_max
from unida_jax.methods import schedules
from unida_jax.methods.base import Decision, Terms
from unida_jax.methods.context import Arrays, Features, Head, Heads, Step
from unida_jax.methods.source_only import BOTTLENECK, BottleneckClassifier
from unida_jax.models.heads import Mlp

SOURCE_TEMPERATURE = 10.0
Weights = Float[Array, " batch"]


@dataclass(frozen=True)
class Adversarial(BottleneckClassifier):
    """A classifier whose bottleneck a discriminator aligns, with weights that a subclass gives."""

    def weights(self) -> dict[str, float]:
        return {"classification": 1.0, "adversarial": 0.5}

    def discriminator(self) -> Head:
        """A network that tells the domains apart."""
        width = 256 if self.setting.frozen else 1024
        return Head(Mlp((width, width), 1, dropout=0.5), BOTTLENECK)

    def heads(self) -> dict[str, Head]:
        return super().heads() | {"discriminator": self.discriminator()}

    def reversal(self, step: Step) -> Float[Array, ""]:
        """The official code advances its ramp once for each domain, so twice a step."""
        return schedules.reversal_ramp(2 * step.count / self.setting.horizon)

    def alignment_loss(
        self, step: Step, embeddings: Float[Array, "2 batch dim"], weights: list[Weights]
    ) -> Float[Array, ""]:
        """The discriminator's weighted loss on source and target, reversed below it."""
        reversed_below = adversarial.reverse_gradient(embeddings, self.reversal(step))
        source, target = step.heads("discriminator", reversed_below)[..., 0]
        return adversarial.domain_loss(source, target, *weights)


@dataclass(frozen=True)
class UAN(Adversarial):
    """Weights and rejection come from entropy and a second discriminator that aligns nothing."""

    double_softmax: bool = False
    """Apply the cross-entropy to probabilities, as the official code does."""

    def weights(self) -> dict[str, float]:
        return super().weights() | {"domain_similarity": 1.0}

    def heads(self) -> dict[str, Head]:
        return super().heads() | {"domain_similarity": self.discriminator()}

    def objective(self, step: Step) -> Terms:
        embeddings = step.heads("bottleneck", step.stack("source", "target"))
        source_logits, target_logits = step.heads("classifier", embeddings)
        similarities = step.heads("domain_similarity", jax.lax.stop_gradient(embeddings))
        source_similarity, target_similarity = similarities[..., 0]
        scores = [
            -adversarial.transferability(source_logits / SOURCE_TEMPERATURE, source_similarity),
            adversarial.transferability(target_logits, target_similarity),
        ]
        step.log_alignment(*map(min_max, scores))
        weights = [adversarial.relative_weights(score) for score in scores]
        if self.double_softmax:
            source_logits = jax.nn.softmax(source_logits)
        return {
            "classification": cross_entropy(source_logits, step.labels()),
            "adversarial": self.alignment_loss(step, embeddings, weights),
            "domain_similarity": adversarial.domain_loss(source_similarity, target_similarity),
        }

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        embeddings = heads("bottleneck", features)
        logits, similarity = heads("classifier", embeddings), heads("domain_similarity", embeddings)
        return Decision(
            logits.argmax(axis=1), -adversarial.transferability(logits, similarity[:, 0])
        )
