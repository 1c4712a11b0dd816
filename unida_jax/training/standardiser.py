"""The scale at which methods see a frozen run's features."""

import numpy as np
from jaxtyping import Float

from unida_jax.methods.context import Arrays
from unida_jax.methods.default.target_graph import Rows

# The recipes' temperatures, kernels and learning rates were set on ResNet-50's features, which are
# about this long.
TYPICAL_LENGTH = 25.0
LARGEST_OFFSET = 3.0
OUTLIER = 30.0
"""A row so many times as far from the middle as a typical one is a fault in the data."""


def fit_standardiser(source: Float[np.ndarray, "n dim"], keep_origin: bool = False) -> Arrays:
    """One shift and one scale that make any embeddings look like a backbone's.

    The origin means something to a backbone, and centring hurts under a large shift. So only the
    part of the mean beyond `LARGEST_OFFSET` times the spread is removed, and none of it with
    `keep_origin`, which features need if they are to be compared with texts.
    """
    middle = np.median(source[:: 1 + len(source) // 1000], axis=0)
    distances = np.abs(source - middle).max(axis=1)
    sound = distances <= OUTLIER * (np.median(distances) or np.inf)
    source = source if sound.all() else source[sound]
    mean = source.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(source.var(axis=0, dtype=np.float64).sum())
    offset = np.linalg.norm(mean)
    kept = offset if keep_origin else min(offset, LARGEST_OFFSET * spread)
    return {
        "shift": mean * (1 - kept / (offset or 1)),
        "scale": np.asarray(TYPICAL_LENGTH / (np.hypot(kept, spread) or 1)),
    }


def standardise(features: Rows, standardiser: Arrays) -> Rows:
    """Applies the result of `fit_standardiser`, and shortens rows that are absurdly long."""
    if not standardiser:
        return features
    shifted = features - standardiser["shift"].astype(np.float32)
    xp = shifted.__array_namespace__()
    largest = xp.maximum(shifted.max(axis=1), -shifted.min(axis=1))
    longest = OUTLIER * TYPICAL_LENGTH
    scale, limit = standardiser["scale"], longest / standardiser["scale"]
    shifted *= xp.where(largest > limit, longest / xp.maximum(largest, limit), scale)[:, None]
    return shifted


def unstandardise(
    features: Float[np.ndarray, "*n dim"], standardiser: Arrays
) -> Float[np.ndarray, "*n dim"]:
    """Undoes `standardise`."""
    original = features / standardiser.get("scale", 1) + standardiser.get("shift", 0)
    return original.astype(np.float32)
