"""From any method's decision to a probability for every class and for unknown."""

from typing import Any, NamedTuple

from unida_jax.methods.default.target_graph import Rows
from unida_jax.methods.interface.base import Decision


class Beliefs(NamedTuple):
    """What is believed of each row. It holds NumPy's arrays or JAX's."""

    closest: Any
    unknown_score: Any
    probabilities: Rows
    """[n, classes + 1]. The last column is for unknown."""
    runner_up: Any = None
    group: Any = None
    point: Rows = None
    """Unit rows whose cosine is near 1 for images of one kind."""

    @classmethod
    def of(cls, decision: Decision, count: int, threshold: Any, score_width: float) -> "Beliefs":
        """Fills in what a decision among `count` classes leaves open."""
        closest, scores, logits = decision.closest_class, decision.unknown_score, decision.logits
        xp = scores.__array_namespace__()
        is_closest = xp.arange(count) == closest[:, None]
        others = xp.where(is_closest, -xp.inf, 0 * scores[:, None] if logits is None else logits)
        if decision.chances is None:
            unknown = 1 / (1 + xp.exp(((threshold - scores) / score_width).clip(-30, 30)))
            right = (1 - unknown) * (1 if logits is None else _softmax(logits).max(axis=1))
        else:
            right, unknown = decision.chances[:, 0], decision.chances[:, 1]

        # The closest class stays the likeliest: the others are levelled as far as that takes.
        right = xp.maximum(right, 1.01 * (1 - unknown) / count)[:, None]
        rest = (1 - unknown[:, None] - right).clip(0)
        shares, level = rest * _softmax(others), rest / (count - 1)
        peak = (shares.max(axis=1, keepdims=True) - level).clip(1e-12)
        shares = level + (shares - level) * ((0.999 * right - level) / peak).clip(0, 1)
        known = xp.where(is_closest, right, shares.clip(0))
        probabilities = xp.concat([known, unknown[:, None]], axis=1).astype("float32")
        runner_up = None if logits is None else others.argmax(axis=1)
        return cls(closest, scores, probabilities, runner_up, decision.group, decision.point)


def _softmax(logits: Rows) -> Rows:
    powers = logits.__array_namespace__().exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
