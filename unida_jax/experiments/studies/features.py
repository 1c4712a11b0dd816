"""The two studies that look at a trained run's features rather than at its scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from unida_jax.reporting import figures
from unida_jax.reporting.points import Measurement, Panel
from unida_jax.runs.run import load
from unida_jax.training import devices

MOST_VALUES = 100
MOST_POINTS = 2_000
"""Of each domain in a map."""
LOOKS = {
    ("source", "common"): ("lightgreen", "x"),
    ("source", "source-private"): ("plum", "x"),
    ("target", "common"): ("darkgreen", "o"),
    ("target", "target-private"): ("darkorange", "o"),
}


def singular_values(folder: Path) -> list[Measurement]:
    """The largest singular values of the centred target, relative to the first.

    The effective rank is the exponential of the entropy of all of them.
    """
    run = load(folder)
    with devices.numerics(run.config.precision):
        target = run.model.embed(run.read_task().target)
    values = np.linalg.svd(target - target.mean(axis=0), compute_uv=False)
    shares = values[values > 0] / values.sum()
    rank = float(np.exp(-shares @ np.log(shares)))
    return [
        {"index": index, "singular_value": float(value / values[0]), "effective_rank": rank}
        for index, value in enumerate(values[: min(MOST_VALUES, len(target) - 1)], 1)
    ]


def draw_spectrum(rows: Sequence[Measurement], _: Sequence[Panel]) -> Figure:
    """A line for each method."""
    by_index = [row | {"x": row["index"]} for row in rows]
    return figures.panels(by_index, [Panel("singular_value", "Index", log_y=True)])


def tsne_points(folder: Path) -> list[Measurement]:
    """Both domains in two dimensions. A target item may be wrongly accepted or rejected."""
    from sklearn.manifold import TSNE

    run, random = load(folder), np.random.default_rng(0)
    task = run.read_task()
    assert task.target_labels is not None
    source = random.permutation(len(task.source))[:MOST_POINTS]
    target = random.permutation(np.flatnonzero(task.target_labels >= 0))[:MOST_POINTS]
    domains = task.source.select(source), task.target.select(target)
    with devices.numerics(run.config.precision):
        features = [run.model.embed(domain) for domain in domains]
        rejected = run.model.predict(domains[1].paths, features[1]).rejected
    perplexity = min(30, (len(source) + len(target)) / 4)
    places = TSNE(perplexity=perplexity, metric="cosine", random_state=0).fit_transform(
        np.concatenate(features)
    )

    roles = ["common" if name in task.split.common else "source-private" for name in task.classes]
    roles.append("target-private")
    labels = task.target_labels[target]
    wrong = 100 * (rejected != (labels == len(task.classes)))
    items = [("source", label, None) for label in task.source_labels[source]]
    items += [("target", *item) for item in zip(labels, wrong.tolist(), strict=True)]
    return [
        {"domain": domain, "role": roles[label], "u": u, "v": v, "wrongly_judged": error}
        for (domain, label, error), (u, v) in zip(items, places.tolist(), strict=True)
    ]


def draw_maps(rows: Sequence[Measurement], _: Sequence[Panel]) -> Figure:
    """For each method's first run: both domains by role, and the target with its errors."""
    methods = list(dict.fromkeys(row["series"] for row in rows))
    figure, grid = figures.grid(len(methods), 2)
    for method, (both, errors) in zip(methods, grid, strict=True):
        run = next(row["run"] for row in rows if row["series"] == method)
        own = [row for row in rows if row["run"] == run]
        target = [row for row in own if row["domain"] == "target"]
        for kind, look in LOOKS.items():
            shown = [row for row in own if (row["domain"], row["role"]) == kind]
            figures.scatter(both, shown, ", ".join(kind), *look)
        wrong = [row for row in target if row["wrongly_judged"]]
        figures.scatter(errors, target, "target, rightly accepted or rejected", "lightgrey", "o")
        figures.scatter(errors, wrong, "target, wrongly accepted or rejected", "tab:blue", "o")
        both.set(title=method, xticks=[], yticks=[])
        title = f"{method}: {len(wrong) / len(target):.0%} wrong"
        errors.set(title=title, xticks=[], yticks=[], xlim=both.get_xlim(), ylim=both.get_ylim())
    figures.legend(figure)
    return figure
