"""A sample of each source class, and its most typical images."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from unida_jax.data.task import Task
from unida_jax.methods.context import Embed
from unida_jax.methods.default.target_graph import directions

SIZE = 1_000
"""About so many are embedded, which costs a fine-tuned run a pass over them."""


class ClassSample(NamedTuple):
    """Some rows of a source class, in no order that means anything."""

    rows: Int[np.ndarray, " n"]
    features: Float[np.ndarray, "n dim"]

    def typical(self, count: int) -> list[int]:
        """Those most like the others."""
        rows = directions(self.features)
        return self.rows[np.argsort(-rows @ rows.mean(axis=0), kind="stable")[:count]].tolist()


def sample_source(task: Task, embed: Embed) -> list[ClassSample]:
    """One for each class."""
    order, each = task.source.content_order, int(np.clip(SIZE // len(task.classes), 6, 160))
    labels = task.source_labels[order]
    members = [order[labels == label][:each] for label in range(len(task.classes))]
    features = np.split(embed(np.concatenate(members)), np.cumsum(list(map(len, members)))[:-1])
    return list(map(ClassSample, members, features))
