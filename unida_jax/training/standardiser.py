"""The scale at which methods see a frozen run's features."""

import numpy as np
from jaxtyping import Float

from unida_jax.methods.context import Arrays

# The recipes' temperatures, kernels and learning rates were set on ResNet-50's features, which are
# about this long.
TYPICAL_LENGTH = 25.0
LARGEST_OFFSET = 3.0


def fit_standardiser(source: Float[np.ndarray, "n dim"]) -> Arrays:
    """One shift and one scale that make any embeddings look like a backbone's.

    The origin means something to a backbone, and centring hurts under a large shift. So only the
    part of the mean beyond `LARGEST_OFFSET` times the spread is removed.
    """
    mean = source.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(source.var(axis=0, dtype=np.float64).sum())
    offset = np.linalg.norm(mean)
    kept = min(offset, LARGEST_OFFSET * spread)
    return {
        "shift": mean * (1 - kept / (offset or 1)),
        "scale": np.asarray(TYPICAL_LENGTH / (np.hypot(kept, spread) or 1)),
    }


def standardise(
    features: Float[np.ndarray, "n dim"], standardiser: Arrays
) -> Float[np.ndarray, "n dim"]:
    """Applies the result of `fit_standardiser`."""
    shifted = features - standardiser["shift"].astype(np.float32)
    shifted *= standardiser["scale"]
    return shifted
