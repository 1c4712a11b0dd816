"""The default of `unida adapt`: match the target's clusters to source classes, without training."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from unida_jax.losses import unit
from unida_jax.methods.base import Decision, Method, Phase, Problem, Recipe
from unida_jax.methods.context import Arrays, Features, Heads, Passes
from unida_jax.methods.target_graph import diffuse, means_by, nearest, random_walk, unit_rows

ANCHORS = 20_000
NEIGHBOURS = 10
REACH = 0.8


@dataclass(frozen=True)
class ClusterMatching(Method):
    """Smooths each image along the target's neighbour graph, and compares it with class means."""

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        return Recipe(steps=0)

    def weights(self) -> dict[str, float]:
        return {}

    def phases(self) -> dict[str, Phase]:
        return {}

    def finalise(self, passes: Passes, memory: Arrays) -> Arrays:
        source = unit_rows(passes.features("source"))
        means = means_by(passes.source_labels, source, self.setting.num_classes)
        target = unit_rows(passes.features("target")[:ANCHORS])
        centre = target.mean(axis=0)
        anchors = unit_rows(target - centre)
        walk = random_walk(nearest(anchors, min(NEIGHBOURS + 1, len(anchors))))
        smooth = diffuse(walk, anchors, REACH)
        classes = unit_rows(means - means.mean(axis=0))
        matches = (unit_rows(smooth) @ classes.T).max(axis=1)
        groups = unit_rows(smooth[:: max(1, len(smooth) // 16)])
        return {
            "centre": centre,
            "anchors": anchors,
            "smooth": smooth,
            "classes": classes,
            "groups": groups,
            "threshold": 1 - 0.55 * np.quantile(matches, 0.85),
        }

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        rows = unit(unit(features) - rule["centre"])
        _, near = jax.lax.top_k(rows @ rule["anchors"].T, min(3, len(rule["anchors"])))
        smooth = unit(REACH * jnp.asarray(rule["smooth"])[near].mean(axis=1) + (1 - REACH) * rows)
        matches = smooth @ rule["classes"].T
        group = (smooth @ rule["groups"].T).argmax(axis=1)
        return Decision(matches.argmax(axis=1), 1 - matches.max(axis=1), group)
