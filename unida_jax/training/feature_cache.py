"""A frozen backbone's features, cached by content, and the scale at which methods see them."""

import functools
import hashlib
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float

from unida_jax.data.domain import Domain
from unida_jax.data.image_cache import decode_many
from unida_jax.data.row_cache import RowCache
from unida_jax.data.views import SQUARE, Augmentation
from unida_jax.folders import cache_dir
from unida_jax.methods.context import Arrays
from unida_jax.training.devices import Devices
from unida_jax.training.extractor import Extractor

PLAIN = SQUARE.centred()
"""The one test-time view of all frozen runs, so that every method shares its features."""
# Raise this when decoding, augmentation or a backbone starts to compute something else.
_FORMAT = 1
# The recipes' temperatures, kernels and learning rates were set on ResNet-50's features, which are
# about this long.
TYPICAL_LENGTH = 25.0
LARGEST_OFFSET = 3.0


@dataclass(frozen=True, eq=False)
class FrozenBackbone:
    """Fixed weights, whose output for an image is computed once."""

    extractor: Extractor
    variables: Arrays
    digest: str
    width: int

    def features(
        self, domain: Domain, augmentation: Augmentation = PLAIN, copy: int = 0
    ) -> Float[np.ndarray, "n dim"]:
        """One view of each image. Its randomness depends on the image's content and `copy`."""
        extractor = self.extractor
        settings = (self.digest, extractor.precision, extractor.image_size, copy)
        recipe = repr((_FORMAT, *settings, extractor.allowed(augmentation)))
        folder = cache_dir() / "features" / hashlib.sha256(recipe.encode()).hexdigest()[:24]
        rows = RowCache(folder, (self.width,), np.float32)

        def compute(indices: np.ndarray) -> np.ndarray:
            identities = np.array([int(domain.digests[index][:8], 16) for index in indices])
            load = functools.partial(decode_many, domain, side=extractor.side)
            return extractor.features(self._placed, load, indices, augmentation, copy, identities)

        what = "Features" if augmentation == PLAIN else f"View {copy + 1}"
        description = f"{what} of {domain.name}"
        rows.fill(domain.digests, compute, chunk=16 * extractor.chunk, description=description)
        return rows.take(domain.digests)

    @functools.cached_property
    def _placed(self) -> Arrays:
        return Devices.of(jax.local_devices()).replicate(self.variables)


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
