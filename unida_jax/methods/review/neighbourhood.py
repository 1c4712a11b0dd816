"""Which images are alike, for a method whose decision does not say."""

import numpy as np

from unida_jax.methods.context import Arrays
from unida_jax.methods.default.target_graph import (
    NeighbourGraph,
    Rows,
    affinity,
    directions,
    nearest,
)

NEIGHBOURS = 8


def neighbourhood(target: Rows) -> Arrays:
    """What `points` needs, from a fair sample of the target's features."""
    centre = directions(target).mean(axis=0) * (len(target) > NEIGHBOURS)
    anchors = directions(directions(target) - centre)
    smooth = NeighbourGraph.of(anchors, NEIGHBOURS).diffuse(anchors, reach=0.9, steps=10)
    return {"centre": centre, "anchors": np.float16(anchors), "smooth": np.float16(smooth)}


def points(around: Arrays, features: Rows) -> Rows:
    """Each row by itself, averaged with the target's images that are nearest to it."""
    rows, anchors = directions(directions(features) - around["centre"]), around["anchors"]
    cosines, places = nearest(rows @ anchors.astype("float32").T, min(NEIGHBOURS, len(anchors)))
    borrowed = (affinity(cosines)[:, None] @ around["smooth"][places].astype("float32"))[:, 0]
    return directions(0.1 * rows + borrowed)
