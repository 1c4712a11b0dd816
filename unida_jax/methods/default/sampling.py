"""How few of the source's images are enough, since embedding them is nearly all of a run's time."""

import numpy as np
from jaxtyping import Int

from unida_jax.methods.context import Embed
from unida_jax.methods.default.kinds import APART, CLASS_ROWS, confusions, find_kinds, likeness
from unida_jax.methods.default.shared_space import class_means
from unida_jax.methods.default.target_graph import directions

FIRST, MOST = 20, 40
"""Images of a class. Only a class that may hold several kinds of thing gets more than `MOST`."""
VAGUE = 0.15
"""The squared standard error of a class's mean, over its squared distance from the rest."""
MARGIN = 1.25
"""A class that comes this near to being split may prove mixed when more of it is seen."""


def enough_rows(
    embed: Embed, labels: Int[np.ndarray, " n"], count: int
) -> Int[np.ndarray, " rows"]:
    """The first few rows of each class, doubled while the class is vague, confused or mixed."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    sizes, wanted = np.bincount(labels, minlength=count), np.full(count, FIRST)
    while True:
        rows = np.flatnonzero(ranks < wanted[labels])
        if len(rows) == len(labels):
            return rows
        seen, own = directions(embed(rows)), labels[rows]
        means, taken = class_means(seen, own, count), np.minimum(wanted, sizes)
        errors = np.bincount(own, np.square(seen - means[own]).sum(axis=1), count) / taken**2
        is_vague = errors > VAGUE * np.square(means - means.mean(axis=0)).sum(axis=1)
        alike = likeness(seen, own, count)
        is_confused = confusions(seen, find_kinds(alike, own)) >= 0
        within = np.array([(x.sum() - x.trace()) / max(1, x.size - len(x)) for x in alike.cosines])
        limits = np.select(
            [within < MARGIN * APART * alike.usual, is_vague | is_confused], [CLASS_ROWS, MOST]
        )
        if not (grows := wanted < np.minimum(limits, sizes)).any():
            return rows
        wanted[grows] *= 2
