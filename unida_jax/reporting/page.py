"""report.html: one page about a run, which loads nothing from anywhere."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import jinja2
import numpy as np
from jaxtyping import Bool, Float

from unida_jax.data.names import some
from unida_jax.data.task import Task
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.result import Result
from unida_jax.reporting import charts, galleries
from unida_jax.reporting.feature_map import Embed, feature_map
from unida_jax.reporting.score_names import HEADLINES
from unida_jax.reporting.thumbnails import thumbnails
from unida_jax.runs.description import RunDescription


def render_report(
    *,
    description: RunDescription,
    result: Result,
    history: Sequence[Mapping[str, float]],
    task: Task,
    predictions: Predictions,
    features: Float[np.ndarray, "n dim"],
    embed_source: Embed,
) -> str:
    """The page. Its size is bounded, whatever the number of items, classes and steps.

    Args:
        history: The rows of metrics.jsonl.
        features: The target's, as the method sees them.
        embed_source: Gives the same for a few source items, by their indices.
    """
    classes = galleries.class_galleries(task, predictions)
    groups = galleries.unknown_galleries(predictions)
    shown = [gallery for gallery in classes if gallery.samples]
    samples = [row for gallery in classes for row in gallery.samples]
    samples += [row for group in groups for row in group.samples]
    series = _series(task, predictions)
    settings = description.config.fields
    return _template().render(
        names=[PurePath(domain.name).name or domain.name for domain in (task.source, task.target)],
        task=task,
        result=result,
        predictions=predictions,
        unknown_count=int(predictions.rejected.sum()),
        headlines=HEADLINES,
        classes=classes,
        groups=groups,
        suggested_names=predictions.suggested_names,
        source_images=thumbnails(task.source, [gallery.source_sample for gallery in shown]),
        target_images=thumbnails(task.target, samples),
        series={name: int(members.sum()) for name, members in series.items()},
        histogram=charts.histogram(predictions.unknown_score, predictions.threshold, series),
        map=feature_map(task, predictions, features, embed_source),
        curves=charts.curves(history),
        settings={name: value for name, value in settings.items() if value is not None},
        versions=description.versions,
    )


def _series(task: Task, predictions: Predictions) -> dict[str, Bool[np.ndarray, " n"]]:
    """What the histogram's colours stand for: the truth if it is known, or else the verdict."""
    labels, size = task.target_labels, len(task.classes)
    if labels is None:
        return {"accepted": ~predictions.rejected, "rejected": predictions.rejected}
    known = (labels >= 0) & (labels < size)
    return {"known": known, "unknown": labels == size, "unlabelled": labels < 0}


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unida_jax.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "some": some}
    return environment.get_template("report.html")
