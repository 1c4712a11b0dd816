"""The baseline that looks at no source image: each target image goes to its nearest class name.

Radford et al. (2021) classify in this way. To reject as well, common nouns stand in for every class
that the source lacks.
"""

from dataclasses import dataclass

import jax.numpy as jnp

from unida_jax.errors import UserError
from unida_jax.losses.geometry import unit
from unida_jax.methods.context import Arrays, Features, Heads, Passes
from unida_jax.methods.default.wording import SCALE
from unida_jax.methods.interface.base import Decision, Untrained


@dataclass(frozen=True)
class ZeroShot(Untrained):
    """Rejects an image if some noun fits it clearly better than any class's name."""

    threshold = 0.02
    score_width = 0.005
    needs_words = True

    def finalise(self, passes: Passes, memory: Arrays) -> Arrays:
        words = passes.words()
        if words is None or not words.class_rows.any(axis=1).all():
            raise UserError("zero_shot could not embed every class's name. Choose another method.")
        rows = {"names": words.class_rows, "nouns": words.noun_rows.astype(jnp.float16)}
        return super().finalise(passes, memory) | rows

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        names, nouns = unit(features) @ rule["names"].T, unit(features) @ rule["nouns"].T
        return Decision.ranked(SCALE * names, nouns.max(axis=1) - names.max(axis=1))
