"""From the evidence to chances, by the logistic regressions whose weights are in weights.toml.

There are four, each a table of weights by quantity:

- `related`: whether the target shares any class with the source;
- `known`: whether an image is of its closest class rather than unknown. Known and unknown images
  weigh the same in the fit, as they do in the H-score;
- `right` and `unknown`: the chances of those two outcomes against the third, which is that the
  image is of some other source class. These follow the shares that the target seems to have.
"""

import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unida_jax.methods.context import Arrays
from unida_jax.methods.default.target_graph import Rows

FILE = Path(__file__).with_name("weights.toml")
SURE = 8.0
"""The log odds beyond which nothing was seen often enough to be fitted."""
Weights = Mapping[str, Mapping[str, Any]]


@functools.cache
def shipped_weights(has_words: bool) -> Weights:
    """Features with words have their own weights."""
    tables = tomllib.loads(FILE.read_text(encoding="utf-8"))
    return tables["words" if has_words else "embeddings"]


def weigh(table: Mapping[str, Any], evidence: Arrays) -> Rows:
    """One regression's log odds."""
    return sum(weight * (evidence | {"bias": 1.0})[name] for name, weight in table.items())


def known_odds(weights: Weights, evidence: Arrays) -> Rows:
    """The log odds that each image is known. They are never above those of the whole target."""
    odds = weigh(weights["known"], evidence)
    xp = odds.__array_namespace__()
    if "related" in weights:
        odds = xp.minimum(odds, weigh(weights["related"], evidence))
    return xp.where(evidence["is_foreign"], -4 * SURE, odds.clip(-4 * SURE, 4 * SURE))


def known_share(odds: Rows) -> float:
    """The log odds of a target's known images against its unknown ones, going by `known_odds`."""
    share = float(np.mean(1 / (1 + np.exp(-odds))))
    return float(np.log((share + 0.02) / (1.02 - share)))


def chances(weights: Weights, evidence: Arrays, odds: Rows) -> Rows:
    """[n, 2]: that each image's closest class is right, and that the image is unknown."""
    xp, evidence = odds.__array_namespace__(), evidence | {"odds": odds.clip(-SURE, SURE)}
    logits = xp.stack([weigh(weights[name], evidence) for name in ("right", "unknown")], axis=1)
    shares = xp.exp(logits.clip(-30, 30))
    fitted = shares / (1 + shares.sum(axis=1, keepdims=True))
    return xp.where(evidence["is_foreign"][:, None], xp.asarray([0.0, 1.0]), fitted)
