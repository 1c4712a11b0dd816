"""UniOT (Chang et al., 2022): optimal transport finds the common images and clusters the rest.

The loss is L_cls + λ (L_CCD + L_PCD). Common class detection (CCD) is logged as `detection`, and
private class discovery (PCD) as `discovery`.
"""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from unida_jax.errors import UserError
from unida_jax.losses import cross_entropy, detection, discovery, transport, unit
from unida_jax.methods import context
from unida_jax.methods.context import Arrays, Features, Head, Heads, Passes, Step, unit_columns
from unida_jax.methods.interface.base import Decision, Method, Problem, Recipe, Terms
from unida_jax.models.heads import Linear, Mlp

EMBEDDING = 256
LAMBDA = 0.1
WARM_UP = 0.01
# Target prototypes, queue length and the class marginal's momentum.
PUBLISHED = {
    "office31": (50, 2000, 0.7),
    "officehome": (150, 4000, 1.0),
    "visda": (500, 5000, 0.7),
    "domainnet": (1000, 5000, 1.0),
}


@dataclass(frozen=True)
class UniOT(Method):
    """Carries a ring queue of target embeddings, and an estimate of the target's class marginal."""

    threshold = 0.0
    score_width = 0.5
    """Of minus the log of a row's largest entry in the plan, relative to an average row."""

    prototypes: int = 50
    """How many clusters the target is spread over."""
    queue_size: int = 2000
    """Rounded down to a multiple of the batch size."""
    marginal_momentum: float = 0.7
    """1 keeps the class marginal uniform."""
    temperature: float = 0.1
    fill_boundary: float = 0.7
    """An embedding with a larger cosine to some class counts as near, in adaptive filling."""
    rounds: int = transport.ROUNDS
    """Of Sinkhorn's iteration, for the unbalanced plans."""

    def __post_init__(self) -> None:
        if min(self.prototypes, self.queue_size, self.rounds) < 1:
            raise UserError("UniOT's prototypes, queue_size and rounds must be at least 1.")

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        size = problem.target_size
        # The published counts are near 2√n, and their queues near n up to 5,000.
        clusters = min(max(2 * problem.num_classes, round(2 * math.sqrt(size))), 1000, size)
        fitted = clusters, min(max(size, 256), 5000), 0.7
        values = PUBLISHED.get(problem.benchmark or "", fitted)
        names = ("prototypes", "queue_size", "marginal_momentum")
        return Recipe(
            problem.steps(10_000),
            batch_size=36,
            learning_rate=0.01,
            options=dict(zip(names, values, strict=True)),
        ).or_frozen(problem)

    @property
    def queue_length(self) -> int:
        """A whole number of batches."""
        return max(1, self.queue_size // self.setting.batch_size) * self.setting.batch_size

    def weights(self) -> dict[str, float]:
        # Under a large shift, frozen features give many wrong labels to the images found common.
        # The source's loss soon vanishes there, so even a small weight teaches the heads those.
        common = 0.002 if self.setting.frozen else LAMBDA
        return {"classification": 1.0, "discovery": LAMBDA, "detection": common}

    def heads(self) -> dict[str, Head]:
        setting = self.setting
        return {
            "projector": Head(Mlp((setting.head_width,), EMBEDDING), setting.width),
            "classes": Head(Linear(setting.num_classes, use_bias=False), EMBEDDING, unit_columns),
            "clusters": Head(Linear(self.prototypes, use_bias=False), EMBEDDING, unit_columns),
        }

    def memory(self) -> Arrays:
        return {
            "queue": np.zeros((self.queue_length, EMBEDDING), np.float32),
            "queue_indices": np.zeros(self.queue_length, np.int32),
            "class_marginal": np.full(self.setting.num_classes, 1 / self.setting.num_classes),
        }

    def embed(self, heads: Heads, features: Features) -> Float[Array, "batch embedding"]:
        """Unit embeddings, which the prototypes and the queue share."""
        return unit(heads("projector", features))

    def logits(self, heads: Heads, features: Features) -> Float[Array, "batch classes"]:
        return self.classify(heads, self.embed(heads, features))

    def classify(self, heads: Heads, embeddings: Features) -> Float[Array, "batch classes"]:
        """`logits`, from embeddings."""
        return heads("classes", embeddings) / self.temperature

    def refreshes_at(self, step: int) -> bool:
        return step == 0

    def refresh(self, passes: Passes, memory: Arrays) -> Arrays:
        order = np.random.default_rng(self.setting.seed).permutation(self.setting.target_size)
        indices = np.resize(order, self.queue_length)
        features = jnp.asarray(passes.features("target", self.augmentation, indices))
        return {"queue": self.embed(passes.heads, features), "queue_indices": indices}

    def objective(self, step: Step) -> Terms:
        source, target = self.embed(step.heads, step.stack("source", "target"))
        terms = {
            "classification": cross_entropy(self.classify(step.heads, source), step.labels()),
            "discovery": self.pcd_loss(step, target),
            "detection": self.ccd_loss(step, target),
        }
        oldest = step.count * len(target) % self.queue_length
        for name, rows in (("queue", target), ("queue_indices", step.indices("target"))):
            step.memory[name] = jax.lax.dynamic_update_slice_in_dim(
                step.memory[name], rows, oldest, axis=0
            )
        return terms

    def from_queue(self, step: Step, count: int) -> Float[Array, "count embedding"]:
        """Random rows of the queue."""
        return step.memory["queue"][step.draw(jnp.ones(self.queue_length, bool), count)]

    def pcd_loss(self, step: Step, target: Features) -> Float[Array, ""]:
        """L_PCD = ½ (L_global + L_local), by balanced transport to the target prototypes."""
        neighbours = discovery.nearest_neighbours(
            target, step.indices("target"), step.memory["queue"], step.memory["queue_indices"]
        )
        anchors, near = step.heads("clusters", target), step.heads("clusters", neighbours)
        others = step.heads("clusters", self.from_queue(step, self.prototypes))
        targets = discovery.cluster_targets(jnp.concatenate([anchors, near, others]))
        own, local = discovery.cluster_costs(anchors, near, targets, self.temperature)
        step.log("discovery_marginal_error", jnp.abs(targets.mean(0) - 1 / self.prototypes).sum())
        step.log("discovery_global", own)
        step.log("discovery_local", local)
        return (own + local) / 2

    def ccd_loss(self, step: Step, target: Features) -> Float[Array, ""]:
        """L_CCD: cross-entropy on the images that unbalanced transport sends to a source class."""
        rows = jnp.concatenate([self.from_queue(step, self.queue_length), target])
        marginal = step.memory["class_marginal"]
        found = self.detect(step.heads, rows, marginal, step.draw)
        warm = step.count > WARM_UP * self.setting.horizon
        updated = marginal + (1 - self.marginal_momentum) * (found.class_mass - marginal)
        step.memory["class_marginal"] = jnp.where(warm, updated, marginal)

        batch = slice(self.queue_length, len(rows))
        selected = found.selected[batch] & warm
        step.log("selected", selected.mean())
        step.log("detection_marginal_error", found.plan.error)
        return cross_entropy(self.classify(step.heads, target), found.labels[batch], selected)

    def detect(
        self, heads: Heads, rows: Features, marginal: Float[Array, " classes"], draw: detection.Draw
    ) -> detection.Detection:
        """Fills and solves. The plan's first rows are the given ones."""
        rows, prototypes = jax.lax.stop_gradient((rows, heads.params["classes"]["kernel"].T))
        filled = detection.fill(rows, prototypes, marginal, draw, self.fill_boundary, self.rounds)
        return detection.detect(*filled, marginal, self.rounds)

    def whole_set(
        self, heads: Heads, features: Features, memory: Arrays, key: PRNGKeyArray
    ) -> detection.Detection:
        """The published test-time rule, which solves for the whole target at once."""
        rows = self.embed(heads, features)
        return self.detect(heads, rows, memory["class_marginal"], partial(context.draw, key))

    def finalise(self, passes: Passes, memory: Arrays) -> Arrays:
        features = jnp.asarray(passes.features("target"))
        found = jax.jit(partial(self.whole_set, passes.heads))(features, memory, passes.key)
        # A row is confident if size·(its largest entry)/(the plan's sum) > 1, and with mass 1/size
        # that entry is size^−τ times the one for mass 1.
        offset = (1 - transport.TAU) * jnp.log(found.size) - jnp.log(found.plan.matrix.sum())
        rule = {"class_potential": found.plan.prototype_potential, "offset": offset}
        return super().finalise(passes, memory) | rule

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        cosines, potential = heads("classes", self.embed(heads, features)), rule["class_potential"]
        confidence = transport.log_peak_mass(cosines, potential) + rule["offset"]
        return Decision.ranked((cosines + potential) / transport.EPSILON, -confidence)
