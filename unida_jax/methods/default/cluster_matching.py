"""The default of `unida adapt`: match the target's clusters to source classes, with no training.

docs/default-method.md explains each stage, and names the data on which the constants were set.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from unida_jax.methods.context import Arrays, Features, Heads, Passes
from unida_jax.methods.default import shared_space
from unida_jax.methods.default.target_graph import (
    MOST_NEIGHBOURS,
    NeighbourGraph,
    Rows,
    affinity,
    averager,
    cluster_directions,
    directions,
    effective_count,
    group_centres,
    neighbour_count,
)
from unida_jax.methods.interface.base import Decision, Method, Phase, Problem, Recipe

ANCHORS, LANDMARKS = 20_000, 4_000
"""The most target images in the graph, and in the mean shift. They bound time and memory."""
REACH = 0.9
"""How much of a smoothed image comes from its neighbours."""
CORE_POWER = 8
"""A class's images count towards its core as their match to this power."""
TARGET_SHARE = 0.7
"""How much the target's clusters count beside source means, and beside single images."""
GOOD = 0.95
"""The quantile of the target's matches that shows what a good match is under this shift."""
STRICTEST, MILDEST = 1.3, 0.5
"""The power of a class's presence where the target uses none, and all, of the source classes."""
DOUBTFUL, MANY = 0.5, 0.15
"""A target surely holds unknown classes if the share `MANY` of it scores above `DOUBTFUL`."""
LENIENT, TIGHTENING = 0.62, 0.27
"""The threshold where nothing is doubtful, and the most by which it falls."""


@dataclass(frozen=True)
class ClusterMatching(Method):
    """Accepts an image if its class is present in the target and it is near that class's core."""

    @classmethod
    def recipe(cls, problem: Problem) -> Recipe:
        return Recipe(steps=0)

    def weights(self) -> dict[str, float]:
        return {}

    def phases(self) -> dict[str, Phase]:
        return {}

    def finalise(self, passes: Passes, memory: Arrays) -> Arrays:
        # Items arrive ordered by a hash of their content, so the first ones are a fair sample.
        rows = np.arange(min(self.setting.target_size, ANCHORS))
        source, target = passes.features("source"), passes.features("target", indices=rows)
        rule = _place(source, passes.source_labels, self.setting.num_classes, target)
        points = directions(rule["smooth"])
        rule |= _find_cores(points, rule["classes"])
        rule["landmarks"] = points[:LANDMARKS]
        clusters = cluster_directions(points, rule["landmarks"])

        closest, match = _match(rule, points, clusters)
        rule["good_match"] = np.quantile(match, GOOD).clip(1e-3)
        in_use = effective_count(closest) / self.setting.num_classes
        rule["strictness"] = STRICTEST + (MILDEST - STRICTEST) * in_use

        scores = _unknown_score(rule, closest, match)
        rule["threshold"] = _threshold(scores, rule["good_match"])
        # The worst image forms a group even if it is accepted, for later ones to join.
        unknown = (scores > rule["threshold"]) | (scores == scores.max())
        rule["groups"] = group_centres(clusters[unknown][:LANDMARKS])
        return jax.tree.map(np.float32, rule)

    def decide(self, heads: Heads, rule: Arrays, features: Features) -> Decision:
        rows = (directions(features) - rule["centre"]) @ rule["whitener"]
        count = min(MOST_NEIGHBOURS, len(rule["anchors"]))
        cosines, neighbours = jax.lax.top_k(directions(rows) @ rule["anchors"].T, count)
        weights = affinity(cosines) * (jnp.arange(count) < rule["neighbours"])
        # An image unlike any that the target held borrows little, and stays itself.
        borrowed = jnp.einsum("nk,nkd->nd", weights, rule["smooth"][neighbours])
        alone = rows + rule["content"]
        points = directions(rule["own_weight"] * alone + borrowed)
        clusters = cluster_directions(points, rule["landmarks"])
        closest, match = _match(rule, points, clusters)
        verdict = _admit_newcomers(rule, alone, closest, _unknown_score(rule, closest, match))
        return Decision(*verdict, group=(clusters @ rule["groups"].T).argmax(axis=1))


def _place(source: Rows, labels: Int[np.ndarray, " n"], count: int, target: Rows) -> Arrays:
    """Puts the source's class means and the smoothed target into one space."""
    source, target = directions(source), directions(target)
    means = shared_space.class_means(source, labels, count)
    residuals = source - means[labels]
    target = shared_space.distinct(target, source, residuals)
    source_centre, centre = means.mean(axis=0), target.mean(axis=0)
    classes, rows = means - source_centre, target - centre
    neighbours = neighbour_count((rows @ directions(classes).T).argmax(axis=1))
    whitener = shared_space.whitener(residuals, rows, neighbours)
    classes, rows = classes @ whitener, rows @ whitener
    graph = NeighbourGraph.of(rows, neighbours)
    smooth = graph.diffuse(rows, REACH, steps=15)
    content = shared_space.class_content(smooth, classes, (centre - source_centre) @ whitener)
    return {
        "centre": centre,
        "whitener": whitener,
        "content": content,
        "classes": directions(classes),
        "anchors": directions(rows),
        "neighbours": neighbours,
        "smooth": smooth + content,
        "own_weight": max((1 - REACH) * graph.typical_affinity, 0.1),
    }


def _find_cores(points: Rows, classes: Rows) -> Arrays:
    """Each class's best-matching target images: how well they match, and where they lie."""
    cosines, prototypes = points @ classes.T, classes
    for _ in range(3):
        closest = (points @ prototypes.T).argmax(axis=1)
        match = cosines[np.arange(len(points)), closest].clip(1e-3).astype(np.float64)
        best = np.zeros(len(classes))
        np.maximum.at(best, closest, match)
        average = averager(closest, (match / best[closest]) ** CORE_POWER, len(classes))
        strengths = (average @ match).clip(1e-3).astype(np.float32)
        cores = strengths[:, None] * directions(average @ points)
        prototypes = (1 - TARGET_SHARE) * classes + TARGET_SHARE * cores
    return {"prototypes": prototypes, "strengths": strengths}


def _match(rule: Arrays, points: Rows, clusters: Rows) -> tuple[Rows, Rows]:
    """Each image's closest class, and how well it and its cluster match that class."""
    closest = (points @ rule["prototypes"].T).argmax(axis=1)
    blend = (1 - TARGET_SHARE) * points + TARGET_SHARE * clusters
    return closest, (blend * rule["prototypes"][closest]).sum(axis=1)


def _unknown_score(rule: Arrays, closest: Rows, match: Rows) -> Rows:
    """1 − membership × presence ^ strictness."""
    strength = rule["strengths"][closest]
    membership, presence = match / strength, strength / rule["good_match"]
    return 1 - membership * presence ** rule["strictness"]


def _threshold(scores: Rows, good_match: float) -> float:
    """Tight only if there are unknown classes to find, and the shift is mild enough to tell."""
    suspicion = min(1.0, float((scores > DOUBTFUL).mean()) / MANY)
    return LENIENT - TIGHTENING * suspicion * good_match


def _admit_newcomers(rule: Arrays, alone: Rows, closest: Rows, scores: Rows) -> tuple[Rows, Rows]:
    """A clear match needs no core, so a class that the target lacked can still turn up later."""
    cosines = directions(alone) @ rule["classes"].T
    best, match = cosines.argmax(axis=1), cosines.max(axis=1)
    own_scores = 1 - match / rule["good_match"]
    clear = (match > rule["strengths"][best]) & (own_scores < DOUBTFUL)
    lowered = jnp.minimum(own_scores, scores)
    return jnp.where(clear, best, closest), jnp.where(clear, lowered, scores)
