"""Places both domains in one space, and finds the source class that each target image matches."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from unida_jax.methods.context import Arrays, Words
from unida_jax.methods.default import shared_space, wording
from unida_jax.methods.default.kinds import Kinds
from unida_jax.methods.default.target_graph import (
    MOST_NEIGHBOURS,
    NeighbourGraph,
    Rows,
    affinity,
    averager,
    directions,
    effective_count,
    nearest,
    neighbour_count,
)

LANDMARKS = 4_000
"""The most target images that make up the clusters. It bounds time and memory."""
FEW = 20
"""A smaller target cannot show its own centre, or how alike its images are."""
REACH = 0.9
"""How much of a smoothed image comes from its neighbours."""
CORE_POWER = 8
"""A kind's images count towards its core as their match to this power."""
TARGET_SHARE = 0.7
"""How much the target's clusters count beside source means, and beside single images."""
GOOD = 0.95
"""The quantile of the target's matches that shows what a good match is under this shift."""
STRICTEST, MILDEST = 1.3, 0.5
"""The power of a kind's presence where the target uses none, and all, of the source's kinds."""
DOUBTFUL = 0.5
"""A standing below this is poor."""


class Located(NamedTuple):
    """Where some images lie, and what they match. It holds NumPy's arrays or JAX's."""

    alone: Rows
    smoothed: Rows
    clusters: Rows
    company: Any
    """How much of the target is like each image."""
    nearness: Any
    """Each image's mean affinity to its neighbours."""
    affinities: Rows
    """To each kind's prototype, [n, kinds]."""
    kind: Any
    match: Any
    standing: Any
    """About 1 for an image at the core of a class that matches as well as any does."""


def place(source: Rows, kinds: Kinds, target: Rows, words: Words | None) -> Arrays:
    """The part of the rule that `locate` reads, from unit rows."""
    means = shared_space.class_means(source, kinds.labels, len(kinds.owners))
    residuals = source - means[kinds.labels]
    target = shared_space.distinct(target, source, residuals)
    # The mean of a handful of images says more of their classes than of their domain.
    source_centre, trust = (
        means.mean(axis=0),
        min(1, (len(target) / FEW) ** 0.5) * (len(target) > 1),
    )
    centre = source_centre + trust * (target.mean(axis=0) - source_centre)
    classes, rows = means - source_centre, target - centre
    neighbours = neighbour_count((rows @ directions(classes).T).argmax(axis=1))
    if words:
        stress = wording.emphasis(words, means)
        stressed = residuals @ stress, rows @ stress
        whitener = stress @ shared_space.whitener(*stressed, neighbours, ridge=0.005)
    else:
        whitener = shared_space.whitener(residuals, rows, neighbours, ridge=0.0015)
    whitener = whitener.astype(np.float16)
    classes, rows = classes @ whitener, rows @ whitener.astype(np.float32)
    graph = NeighbourGraph.of(rows, neighbours)
    smooth = graph.diffuse(rows, REACH, steps=10)
    offset = (centre - source_centre) @ whitener
    content = trust * shared_space.class_content(smooth, classes, offset)
    points = directions(smooth + content)
    rule = _find_cores(points, directions(classes))

    sample = points[:LANDMARKS]
    closest = (points @ rule["prototypes"].T).argmax(axis=1)
    match = _blended_match(rule, sample, _clusters(sample, sample)[0], closest[:LANDMARKS])
    in_use = effective_count(closest) / len(means)
    return rule | {
        "centre": centre,
        "whitener": whitener,
        "content": content,
        "means": means,
        "classes": directions(classes),
        "owners": kinds.owners,
        "anchors": directions(rows).astype(np.float16),
        "neighbours": neighbours,
        "smooth": (smooth + content).astype(np.float16),
        "own_weight": max((1 - REACH) * graph.typical_affinity, 0.1),
        "good_match": np.quantile(match, GOOD).clip(1e-3),
        "strictness": STRICTEST + (MILDEST - STRICTEST) * in_use,
    }


def locate(rule: Arrays, features: Rows) -> Located:
    """Each row by itself, among the target's images that the rule holds."""
    xp = features.__array_namespace__()
    whitener, anchors, smooth = (
        rule[x].astype("float32") for x in ("whitener", "anchors", "smooth")
    )
    rows = (directions(features) - rule["centre"]) @ whitener
    count = min(MOST_NEIGHBOURS, len(anchors))
    cosines, neighbours = nearest(directions(rows) @ anchors.T, count)
    weights = affinity(cosines) * (xp.arange(count) < rule["neighbours"])
    # An image unlike any that the target held borrows little, and stays itself.
    borrowed = (weights[:, None] @ smooth[neighbours])[:, 0]
    alone, total = rows + rule["content"], weights.sum(axis=1)
    smoothed = (rule["own_weight"] * alone + borrowed) / (rule["own_weight"] + total[:, None])
    points = directions(smoothed)
    clusters, company = _clusters(points, directions(smooth[:LANDMARKS]))

    affinities = points @ rule["prototypes"].T
    kind, match = affinities.argmax(axis=1), affinities.max(axis=1)
    strength = rule["strengths"][kind]
    membership = _blended_match(rule, points, clusters, kind) / strength
    standing = membership * (strength / rule["good_match"]) ** rule["strictness"]

    # A clear match needs no core, so a class that the target lacked can still turn up later.
    own = directions(alone) @ rule["classes"].T
    own_kind, own_match = own.argmax(axis=1), own.max(axis=1)
    own_standing = own_match / rule["good_match"]
    clear = (own_match > rule["strengths"][own_kind]) & (own_standing > DOUBTFUL)
    return Located(
        *(alone, smoothed, clusters, company, total / rule["neighbours"]),
        affinities=xp.where(clear[:, None], own, affinities),
        kind=xp.where(clear, own_kind, kind),
        match=xp.where(clear, own_match, match),
        standing=xp.where(clear, xp.maximum(own_standing, standing), standing),
    )


def _clusters(points: Rows, landmarks: Rows) -> tuple[Rows, Rows]:
    """One step of mean shift, and the weight of the landmarks that it moved towards.

    A fixed number of neighbours covers a sliver of a large class; this covers all of it.
    """
    weights = affinity(points @ landmarks.T)
    return directions(points + weights @ landmarks), weights.sum(axis=1)


def _find_cores(points: Rows, classes: Rows) -> Arrays:
    """Each kind's best-matching target images: how well they match, and where they lie."""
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


def _blended_match(rule: Arrays, points: Rows, clusters: Rows, kind: Int[np.ndarray, " n"]) -> Rows:
    """How well each image and its cluster, together, match a kind."""
    blend = (1 - TARGET_SHARE) * points + TARGET_SHARE * clusters
    return (blend * rule["prototypes"][kind]).sum(axis=1)
