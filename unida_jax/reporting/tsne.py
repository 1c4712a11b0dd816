"""A small t-SNE in NumPy, because importing scikit-learn's takes longer than the whole report."""

import numpy as np
from jaxtyping import Float

NEIGHBOURS = 10
EXAGGERATIONS = (12,) * 40 + (1,) * 110
# Products this small stay in cache and on one thread; on a busy machine, BLAS's threads would spend
# ten times as long waiting for each other.
_BLOCK = 64


def tsne(features: Float[np.ndarray, "n dim"]) -> Float[np.ndarray, "n 2"]:
    """Places rows near their nearest neighbours by cosine. It is exact, so keep n near 1,000.

    van der Maaten and Hinton (2008), with equal affinities over the neighbours and a start from
    the principal components.
    """
    count = len(features)
    unit = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
    unit = unit.astype(np.float32)
    similarity = unit @ unit.T
    points = _principal_components(similarity)
    np.fill_diagonal(similarity, -np.inf)
    nearest = int(np.clip(count // 4, 1, NEIGHBOURS))
    tails = np.argpartition(-similarity, nearest - 1, axis=1)[:, :nearest].ravel()
    heads = np.repeat(np.arange(count), nearest)

    velocity = np.zeros_like(points)
    for exaggeration in EXAGGERATIONS:
        gaps = (points.take(tails, axis=0) - points.take(heads, axis=0)).T
        pulls = gaps / (2 * len(heads) * (1 + gaps[0] ** 2 + gaps[1] ** 2))
        attraction = [np.bincount(heads, p, count) - np.bincount(tails, p, count) for p in pulls]
        force = np.transpose(attraction) + _repulsion(points) / exaggeration
        velocity = 0.8 * velocity + (count * force).astype(np.float32)
        points += velocity
    return points


def _repulsion(points: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "n 2"]:
    """Σ_j q_ij² (y_i - y_j) / Σ q, where q = 1 / (1 + distance²)."""
    squares, ones = np.square(points).sum(axis=1, keepdims=True), np.ones_like(points[:, :1])
    # The product of these is 1 + distance² for every pair.
    left, right = np.hstack([points, ones, squares]), np.hstack([-2 * points, squares + 1, ones])
    columns, moments, total = right.T.copy(), np.empty_like(left), 0.0
    for start in range(0, len(points), _BLOCK):
        rows = slice(start, start + _BLOCK)
        kernel = 1 / (left[rows] @ columns)
        np.fill_diagonal(kernel[:, rows], 0)
        total += kernel.sum()
        moments[rows] = np.square(kernel, out=kernel) @ left
    return (points * moments[:, 2:3] - moments[:, :2]) / total


def _principal_components(gram: Float[np.ndarray, "n n"]) -> Float[np.ndarray, "n 2"]:
    """Roughly the first two, at a small scale, by power iteration."""
    noise = np.random.default_rng(0).standard_normal((len(gram), 2), np.float32)
    basis = noise
    for _ in range(8):
        product = np.einsum("ij,kj->ik", gram, (basis - basis.mean(axis=0)).T.copy())
        basis = np.linalg.qr(product - product.mean(axis=0))[0]
    # The noise parts identical rows.
    return 0.1 * basis + 1e-4 * noise
