"""Amends a model with a person's answers."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from unida_jax.data.answers import Answers, new_classes
from unida_jax.data.names import UNKNOWN
from unida_jax.methods.review.amendments import Amendments
from unida_jax.methods.review.neighbourhood import neighbourhood
from unida_jax.methods.review.spreading import MOST_LESSONS, lessons
from unida_jax.training.model import Model

Row = Float[np.ndarray, " dim"]


def with_points(model: Model, sample: Float[np.ndarray, "n dim"]) -> Model:
    """The model, able to say which items are alike. `sample` is a fair one of the target."""
    if model.believe(sample[:1], points=True).point is not None:
        return model
    return model.amended(neighbourhood=neighbourhood(sample))


def teachers(answers: Answers, features: Mapping[str, Row]) -> dict[str, Row]:
    """The answered items that others follow. Where there are too many, labels take turns."""
    seen: dict[str, int] = {}
    turns = {}
    for key in sorted(answers.keys() & features.keys()):
        turns[key] = seen[answers[key].label] = seen.get(answers[key].label, 0) + 1
    return {key: features[key] for key in sorted(turns, key=turns.__getitem__)[:MOST_LESSONS]}


def teach(model: Model, answers: Answers, features: Mapping[str, Row]) -> Model:
    """A model from `with_points`, with these answers. `features` are by digest, as they are."""
    if not (rows := teachers(answers, features)):
        return model
    added = new_classes(answers.values(), model.classes)
    columns = {name: column for column, name in enumerate((*model.classes, *added, UNKNOWN))}
    labels = {key: columns[answer.label] for key, answer in answers.items()}
    beliefs = model.believe(np.stack(list(rows.values())), points=True)
    taught = lessons(beliefs, np.array([labels[key] for key in rows]), columns[UNKNOWN])
    arrays = model.amendments.arrays | {"lessons": taught}
    return dataclasses.replace(model, amendments=Amendments(labels, added, arrays))
