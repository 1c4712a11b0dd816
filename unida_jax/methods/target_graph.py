"""The target's own structure: each image's nearest neighbours, and smoothing along them."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

Rows = Float[np.ndarray, "n dim"]

_BLOCK = 1024
ONE_SIDED = 0.1
"""The weight of a link that only one of its ends asks for. Such links often cross classes."""


def unit_rows(x: Rows) -> Rows:
    """Scales each row to length 1; a zero row stays zero. The host's `losses.unit`."""
    lengths = np.linalg.norm(x, axis=-1, keepdims=True)
    return x / np.where(lengths > 1e-6, lengths, 1)


def nearest(rows: Rows, count: int) -> Int[np.ndarray, "n count"]:
    """For each unit row, the `count` rows with the largest cosines, itself included."""
    blocks = [
        np.argpartition(rows[start : start + _BLOCK] @ rows.T, -count, axis=1)[:, -count:].copy()
        for start in range(0, len(rows), _BLOCK)
    ]
    return np.concatenate(blocks)


def random_walk(neighbours: Int[np.ndarray, "n count"]) -> sparse.csr_array:
    """The chance of each step between images, which favours mutual neighbours."""
    size, count = neighbours.shape
    starts = np.arange(0, neighbours.size + 1, count)
    asked = sparse.csr_array(
        (np.ones(neighbours.size, np.float32), neighbours.ravel(), starts), (size, size)
    )
    links = asked.minimum(asked.T) + ONE_SIDED * asked
    return sparse.diags_array(1 / links.sum(axis=1)) @ links


def diffuse(walk: sparse.csr_array, values: Rows, reach: float, steps: int = 10) -> Rows:
    """The mean value at the end of a walk that takes each next step with chance `reach`."""
    smooth = values
    for _ in range(steps):
        smooth = reach * (walk @ smooth) + (1 - reach) * values
    return smooth


def means_by(labels: Int[np.ndarray, " n"], rows: Rows, count: int) -> Rows:
    """The mean row of each label; zero for a label that no row has."""
    shares = (1 / np.bincount(labels)[labels]).astype(rows.dtype)
    return sparse.csr_array((shares, (labels, np.arange(len(rows)))), (count, len(rows))) @ rows
