"""Narrows very wide features, since the rule has matrices of the width's square.

It is the count sketch of Charikar et al. (2002), which keeps cosines to within about 0.02.
"""

import numpy as np

from unida_jax.methods.context import Arrays
from unida_jax.methods.default.target_graph import Rows

WIDEST = 2048


def signs_for(width: int) -> Arrays:
    """The entry of the rule that `fold` reads, if features of that width need it."""
    if width <= WIDEST:
        return {}
    return {"signs": np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)}


def fold(rule: Arrays, rows: Rows) -> Rows:
    """Sums each row's stretches of `WIDEST` numbers, under random signs."""
    if "signs" not in rule:
        return rows
    signed = rows.__array_namespace__().pad(
        rows * rule["signs"], [(0, 0), (0, -rows.shape[1] % WIDEST)]
    )
    return signed.reshape(len(rows), -1, WIDEST).sum(axis=1)
