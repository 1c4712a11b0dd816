"""A small t-SNE in NumPy, because importing scikit-learn's takes longer than the whole report."""

import numpy as np
from jaxtyping import Float

NEIGHBOURS = 10
EXAGGERATIONS = (12,) * 40 + (1,) * 110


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

    velocity, kernel = np.zeros_like(points), np.empty_like(similarity)
    for exaggeration in EXAGGERATIONS:
        squares, ones = np.square(points).sum(axis=1, keepdims=True), np.ones_like(points[:, :1])
        # One product gives 1 + |a - b|² for every pair.
        left, right = [points, squares, ones], [-2 * points, ones, squares + 1]
        np.reciprocal(np.matmul(np.hstack(left), np.hstack(right).T, out=kernel), out=kernel)
        np.fill_diagonal(kernel, 0)

        pulls = (points[tails] - points[heads]).T * kernel[heads, tails] / (2 * len(heads))
        attraction = [np.bincount(heads, p, count) - np.bincount(tails, p, count) for p in pulls]
        total = (kernel @ ones).sum()
        moments = np.square(kernel, out=kernel) @ np.hstack([points, ones])
        repulsion = (points * moments[:, 2:] - moments[:, :2]) / total
        force = np.transpose(attraction) + repulsion / exaggeration
        velocity = 0.8 * velocity + (count * force).astype(np.float32)
        points += velocity
    return points


def _principal_components(gram: Float[np.ndarray, "n n"]) -> Float[np.ndarray, "n 2"]:
    """Roughly the first two, at a small scale, by power iteration."""
    noise = np.random.default_rng(0).standard_normal((len(gram), 2), np.float32)
    basis = noise
    for _ in range(8):
        product = gram @ (basis - basis.mean(axis=0))
        basis = np.linalg.qr(product - product.mean(axis=0))[0]
    # The noise parts identical rows.
    return 0.1 * basis + 1e-4 * noise
