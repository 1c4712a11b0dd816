"""Which items each step sees: a function of the seed and the step, so a resumed run agrees."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int

# Separate the random streams that share one seed.
_SOURCE, _TARGET, _NOISE = range(3)
# Steps whose source draws come from one generator, since making one costs more than a batch.
_BLOCK = 256


@dataclass
class Sampler:
    """An endless stream of batches of one domain.

    With `probabilities`, items are drawn with replacement. Without, each epoch is a fresh shuffle
    whose incomplete last batch is dropped, so that no batch holds an item twice unless the domain
    is smaller than a batch.
    """

    size: int
    batch_size: int
    entropy: tuple[int, ...]
    probabilities: np.ndarray | None = None
    _latest: tuple[int, np.ndarray] | None = field(default=None, repr=False)

    def batch(self, step: int) -> Int[np.ndarray, " batch"]:
        """The indices of the items of one step."""
        with_replacement = self.probabilities is not None
        length = _BLOCK if with_replacement else max(1, self.size // self.batch_size)
        block, offset = divmod(step, length)
        if self._latest is None or self._latest[0] != block:
            generator = np.random.default_rng((*self.entropy, block))
            shape = (length, self.batch_size)
            if with_replacement:
                batches = generator.choice(self.size, shape, p=self.probabilities)
            else:
                batches = np.resize(generator.permutation(self.size), shape)
            self._latest = block, batches.astype(np.int32)
        return self._latest[1][offset]


def source_sampler(
    labels: Int[np.ndarray, " n"], batch_size: int, seed: int, stream: int, balanced: bool
) -> Sampler:
    """Source batches; `balanced` makes every class equally likely."""
    weights = 1 / np.bincount(labels)[labels]
    probabilities = weights / weights.sum() if balanced else None
    return Sampler(len(labels), batch_size, (seed, _SOURCE, stream), probabilities)


def target_sampler(size: int, batch_size: int, seed: int, stream: int) -> Sampler:
    """Shuffled target batches."""
    return Sampler(size, batch_size, (seed, _TARGET, stream))


def corrupt_labels(
    labels: Int[np.ndarray, " n"], num_classes: int, rate: float, seed: int
) -> Int[np.ndarray, " n"]:
    """Replaces each label, with probability `rate`, by a uniformly drawn different class."""
    generator = np.random.default_rng((seed, _NOISE))
    wrong = (labels + generator.integers(1, num_classes, len(labels))) % num_classes
    return np.where(generator.random(len(labels)) < rate, wrong, labels).astype(np.int32)
