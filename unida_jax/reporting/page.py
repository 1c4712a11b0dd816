"""report.html: one page about a run, in which a person can answer. It loads nothing."""

import base64
import functools
import hashlib
from pathlib import Path, PurePath

import jinja2
import numpy as np
from jaxtyping import Bool, Float, Int

from unida_jax.data.names import some
from unida_jax.data.task import Task
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.summary import HEADLINES
from unida_jax.methods.context import Embed
from unida_jax.reporting import charts
from unida_jax.reporting.feature_map import feature_map
from unida_jax.reporting.page_data import page_data
from unida_jax.reporting.source_sample import sample_source
from unida_jax.runs.run import Run

ABSENT_SHARE = 0.25
_SCRIPTS = ("elements.js", "answers.js", "questions.js", "shelves.js")


def render_report(
    run: Run, task: Task, features: Float[np.ndarray, "n dim"], embed_source: Embed
) -> str:
    """The page of a run that has just finished. Its size is bounded, whatever that of the data.

    Args:
        task: With only the source items that the run used.
        features: The target's, as the method sees them.
        embed_source: Gives the same for a few source items, by their indices.
    """
    predictions, samples = run.predictions, sample_source(task, embed_source)
    size, labels = len(task.classes), task.target_labels
    counts = np.bincount(predictions.label, minlength=size)[:size]
    truth = (
        np.zeros(size, int) if labels is None else np.bincount(labels + 1, minlength=size + 1)[1:]
    )
    series, settings = _series(task, predictions), run.description.config.fields
    folder = Path(__file__).with_name("templates")
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    return _template().render(
        names=[PurePath(domain.name).name or domain.name for domain in (task.source, task.target)],
        task=task,
        result=run.result,
        changes=run.changes,
        source_size=run.description.data.source_size,
        unknown_count=int(predictions.rejected.sum()),
        headlines=HEADLINES,
        absent=[
            (task.classes[n], counts[n], truth[n]) for n in np.flatnonzero(seem_absent(counts))
        ],
        series={name: int(members.sum()) for name, members in series.items()},
        histogram=charts.histogram(predictions.unknown_score, predictions.threshold, series),
        map=feature_map(task, predictions, features, samples),
        curves=charts.curves(run.history),
        settings={name: value for name, value in settings.items() if value is not None},
        versions=run.description.versions,
        data=page_data(run, task, samples),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def seem_absent(counts: Int[np.ndarray, " classes"]) -> Bool[np.ndarray, " classes"]:
    """The classes with far fewer accepted items than the mean class that has any."""
    return counts < max(1, ABSENT_SHARE * counts.sum() / max(1, np.count_nonzero(counts)))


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")
