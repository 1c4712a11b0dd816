"""The interface between a method and the trainer.

A method is a frozen dataclass: its fields are its options, and its methods are pure. The simplest
one defines `heads`, `logits` and `objective`; everything else has a default.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import optax
from jaxtyping import Array, Float, Int

from unida_jax.data.views import SQUARE, Augmentation, View
from unida_jax.errors import UserError
from unida_jax.losses.classification import normalized_entropy
from unida_jax.methods.context import Arrays, Embed, Features, Head, Heads, Passes, Step
from unida_jax.methods.interface import schedules

BACKBONE = "backbone"
"""The group of parameters below the features: the backbone, or its adapter when it is frozen."""
Terms = dict[str, Float[Array, ""]]
"""Unweighted loss terms, under the names by which they are weighted and logged."""
Optimizer = Callable[[optax.Schedule, float], optax.GradientTransformation]
"""Makes a group's optimiser from its learning rate and the weight decay."""


@dataclass(frozen=True)
class Problem:
    """What is known of the data before a recipe is chosen."""

    num_classes: int = 2
    source_size: int = 2
    target_size: int = 2
    benchmark: str | None = None
    frozen: bool = False

    @property
    def as_published(self) -> bool:
        """Whether the run fine-tunes on one of the papers' benchmarks."""
        return self.benchmark in PUBLISHED_BENCHMARKS and not self.frozen

    def steps(self, published: int = 10_000) -> int:
        """A recipe's length: as published on a benchmark; otherwise it grows with the data."""
        if self.as_published:
            return published
        batches = max(self.source_size, self.target_size) // 36
        if self.frozen:
            return min(max(500, 5 * batches), published)
        return min(max(1_000, 100 * batches), published)


PUBLISHED_BENCHMARKS = ("office31", "officehome", "visda", "domainnet")


@dataclass(frozen=True)
class Recipe:
    """The values of the config fields, and options, that the user leaves unset."""

    steps: int
    batch_size: int = 36
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    options: Mapping[str, Any] = field(default_factory=dict)
    threshold_rule: str = "own"
    """ "own" keeps the method's threshold, and "relative" fits one to the scale of its scores."""

    def or_frozen(self, problem: Problem, weight_decay: float = 0.01) -> "Recipe":
        """This recipe, or for a frozen run, one with the frozen rates and a relative threshold."""
        if not problem.frozen:
            return self
        return replace(
            self, learning_rate=0.01, weight_decay=weight_decay, threshold_rule="relative"
        )


@dataclass(frozen=True)
class Setting(Problem):
    """The problem, and the resolved sizes that a method builds on."""

    width: int = 2
    """The number of features of each image."""
    batch_size: int = 2
    horizon: int = 1
    seed: int = 0
    adapter_optimizer: str = "adam"
    threshold_rule: str = "own"

    @property
    def head_width(self) -> int:
        """For layers that the papers make as wide as the features. Frozen runs cap it for speed."""
        return max(128, min(self.width, 512) if self.frozen else self.width)

    def period(self, share: float) -> int:
        """A share of the horizon in steps, at least 1, so that short runs enter every stage."""
        return max(1, round(share * self.horizon))


@dataclass(frozen=True)
class Phase:
    """A kind of step, compiled once. Groups that it does not name are not touched."""

    views: Mapping[str, View]
    """The backbone passes, in order."""
    objective: Callable[[Step], Terms]
    optimizers: Mapping[str, Optimizer]
    """By group: a head's name, or `BACKBONE`."""
    schedule: Callable[[Int[Array, ""]], Float[Array, ""]]
    """The learning rate's factor, from the number of earlier steps of this phase."""
    train_mode: bool = True
    """False turns dropout off and leaves BatchNorm on its running statistics."""


class Decision(NamedTuple):
    """What a rule makes of each row. It is rejected if its score exceeds the rule's threshold."""

    closest_class: Int[Array, " batch"]
    """The likeliest source class."""
    unknown_score: Float[Array, " batch"]
    """Higher for rows that look less like any source class."""
    group: Int[Array, " batch"] | None = None
    """Which group of unknown images the row would belong to, if the method forms groups."""
    logits: Float[Array, "batch classes"] | None = None
    """They rank the other source classes, and share out the chance that the closest is wrong."""
    chances: Float[Array, "batch 2"] | None = None
    """That the closest class is right, and that the row is unknown. Left out, they are guessed
    from the logits, and from the score's distance to the threshold."""
    point: Float[Array, "batch dim"] | None = None
    """Unit rows whose cosine is near 1 for images of one kind. A person's answers spread by them.
    Left out, they are the features, averaged with their neighbours in the target."""

    @classmethod
    def ranked(
        cls, logits: Float[Array, "batch classes"], unknown_score: Float[Array, " batch"]
    ) -> "Decision":
        """Makes a decision whose closest class is the one with the largest logit."""
        return cls(logits.argmax(axis=1), unknown_score, logits=logits)


class Findings(NamedTuple):
    """What a rule can say of itself, for the run's verdict."""

    calibrated: bool = False
    """Whether its chances were fitted for this kind of features."""
    confused: tuple[tuple[int, int], ...] = ()
    """The pairs of source classes that it cannot tell apart."""
    group_names: tuple[str, ...] = ()
    """A suggested name for each unknown group, or ""."""


@dataclass(frozen=True)
class Component:
    """What methods and add-ons share: loss terms, with the heads and state that they need."""

    setting: Setting

    uses_oracle: ClassVar[bool] = False
    """True opens `Step.is_common`, and marks the run's result as an oracle's."""
    augmentation: ClassVar[Augmentation] = SQUARE

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        """The defaults for this problem. Of an add-on's, only the options count."""
        return Recipe(problem.steps())

    def weights(self) -> dict[str, float]:
        """Every term's default weight."""
        return {"classification": 1.0}

    def heads(self) -> dict[str, Head]:
        """The trainable modules. Each is a group of parameters under its name."""
        return {}

    def views(self) -> dict[str, View]:
        """The backbone passes of a step, in order."""
        return {domain: View(domain, self.augmentation) for domain in ("source", "target")}

    def memory(self) -> Arrays:
        """The initial state that steps carry: queues, banks, marginals."""
        return {}

    def objective(self, step: Step) -> Terms:
        """The loss terms of one step."""
        raise NotImplementedError

    def optimizers(self) -> dict[str, Optimizer]:
        """The optimiser of each group that trains."""
        return dict.fromkeys([BACKBONE, *self.heads()], schedules.sgd)

    def needs_oracle(self) -> bool:
        """Whether this component, with its options, reads target labels."""
        return self.uses_oracle


@dataclass(frozen=True)
class AddOn(Component):
    """Extra loss terms that join any method, in each phase that trains the backbone.

    Subclass it if your loss needs heads, memory or options of its own. Define `weights` and
    `objective`, and name it with `register`. For a plain function, `addon` is shorter.
    """

    augmentation: ClassVar[Augmentation] = Augmentation()
    """Unless this is replaced, the views "source" and "target" are the method's own."""


@dataclass(frozen=True)
class Method(Component):
    """A way to train, and a rule that labels or rejects each image.

    Subclass it, define `heads`, `logits` and `objective`, and name it with `register`. All else has
    a default. Each annotated field of the subclass becomes an option in the config.
    """

    threshold: ClassVar[float] = 0.5
    """An image whose unknown score is above this is rejected, unless `finalise` sets another or
    the config's `threshold_rule` is "relative"."""
    score_width: ClassVar[float] = 0.15
    """An unknown score so far from the threshold gets a rough confidence of 73%."""
    needs_words: ClassVar[bool] = False
    """True refuses a run in which `Passes.words` would not have every class's name."""
    balanced_source: ClassVar[bool] = True
    """Draw source classes equally often, rather than shuffling the source."""

    def logits(self, heads: Heads, features: Features) -> Float[Array, "batch classes"]:
        """Scores of the source classes."""
        raise UserError(f"{type(self).__name__} trains no classifier, so it has no logits.")

    def schedule(self, count: Int[Array, ""]) -> Float[Array, ""]:
        """The learning rate's factor."""
        return schedules.clamped_decay(count / self.setting.horizon)

    def phases(self) -> dict[str, Phase]:
        """The kinds of step. A method that needs no gradients has none."""
        return {"main": Phase(self.views(), self.objective, self.optimizers(), self.schedule)}

    def phase_at(self, step: int) -> str:
        """The phase of a step, counted from 0."""
        return "main"

    def refreshes_at(self, step: int) -> bool:
        """Whether `refresh` runs before this step. Step 0 is for preparing the memory."""
        return False

    def refresh(self, passes: Passes, memory: Arrays) -> Arrays:
        """New values for some entries of the memory, from a pass over the data."""
        return {}

    def source_rows(self, embed: Embed, labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " rows"]:
        """The source images that a frozen run without steps needs. The others are not embedded."""
        return np.arange(len(labels))

    def finalise(self, passes: Passes, memory: Arrays) -> Arrays:
        """The rule: all that `decide` takes from the whole target, and a scalar "threshold"."""
        return {"threshold": self.threshold}

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        """Judges each row by itself; this runs under `jit`. By default, by the logits' entropy."""
        logits = self.logits(heads, features)
        return Decision.ranked(logits, normalized_entropy(logits))

    def findings(self, rule: Arrays) -> Findings:
        """Tells the run's verdict whether this rule is calibrated, and what it found."""
        return Findings()


@dataclass(frozen=True)
class Untrained(Method):
    """A method that takes no gradient steps: all its work is in `finalise` and `decide`."""

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        return Recipe(steps=0)

    def weights(self) -> dict[str, float]:
        return {}

    def phases(self) -> dict[str, Phase]:
        return {}
