"""Extreme UniDA's toy (Figs. 2 and 3): a two-layer network on points in the plane.

The paper gives the form of the data and the losses. The numbers here are ours.
"""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from matplotlib.figure import Figure

from unida_jax.losses import simsiam_loss, squared_distances
from unida_jax.reporting import figures
from unida_jax.reporting.points import Measurement, Panel

Points = Float[Array, "n 2"]

ANGLE = np.pi / 6
"""By which the source's common classes are turned away from the target's, which lie along e₁."""
COMMON_RADII = (5, 10)
PRIVATE_CENTRES = list(itertools.product((2, 6), (9, 13, 17, 21)))
PER_CLASS, STEPS, UNIT = 50, 3_000, 10
"""Points are divided by `UNIT`, for a well-scaled problem."""
LOSSES = ("source loss", "+ distance between views", "+ SimSiam")
PANELS = (Panel("target_angle", "Ratio"), Panel("target_accuracy", "Ratio"))


def measure(seed: int) -> list[Measurement]:
    """Every point, as given and as each loss maps it, without and with private classes."""
    rows = []
    for private in (0, len(PRIVATE_CENTRES)):
        source, labels, target = _data(seed, private)
        maps = {"data": jnp.eye(2)}
        maps |= {
            loss: _train(jax.random.key(seed), source, labels, target, loss) for loss in LOSSES
        }
        for series, matrix in maps.items():
            domains = {"source": source @ matrix, "target": target @ matrix}
            if series != "data":
                domains = jax.tree.map(jax.nn.relu, domains)
            common = {"series": series, "x": private / len(COMMON_RADII), "seed": seed}
            common |= _scores(domains["source"], domains["target"])
            rows += [
                common | {"domain": domain, "class": index // PER_CLASS, "u": u, "v": v}
                for domain, points in domains.items()
                for index, (u, v) in enumerate(points.tolist())
            ]
    return rows


def draw(rows: Sequence[Measurement], _: Sequence[Panel]) -> Figure:
    """The first seed: a row of plots for each ratio."""
    ratios = sorted({row["x"] for row in rows}, reverse=True)
    figure, grid = figures.grid(len(ratios), 1 + len(LOSSES), width=1.9)
    cases = itertools.product(ratios, ["data", *LOSSES])
    for (ratio, series), axes in zip(cases, grid.flat, strict=True):
        case = ratio, series, rows[0]["seed"]
        own = [row for row in rows if (row["x"], row["series"], row["seed"]) == case]
        private = [row for row in own if row["class"] >= len(COMMON_RADII)]
        figures.scatter(axes, private, "source, private", "lightgrey", "x")
        for domain, marker in (("source", "x"), ("target", "o")):
            for label, colour in enumerate(("hotpink", "darkred")):
                shown = [row for row in own if (row["domain"], row["class"]) == (domain, label)]
                figures.scatter(axes, shown, f"{domain}, class {label + 1}", colour, marker)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(title=series, ylabel=f"Ratio {ratio:g}" if series == "data" else "")
    figures.legend(figure)
    return figure


def _data(seed: int, private: int) -> tuple[Points, Int[Array, " n"], Points]:
    random = np.random.default_rng(seed)

    def sample(centres: Sequence[tuple[float, float]]) -> Points:
        means = np.repeat(centres, PER_CLASS, axis=0)
        return jnp.asarray((means + random.normal(size=means.shape)) / UNIT)

    target = sample([(radius, 0) for radius in COMMON_RADII])
    turned = [(radius * np.cos(ANGLE), radius * np.sin(ANGLE)) for radius in COMMON_RADII]
    source = sample([*turned, *PRIVATE_CENTRES[:private]])
    return source, jnp.arange(len(source)) // PER_CLASS, target


@functools.partial(jax.jit, static_argnames="loss")
def _train(
    key: PRNGKeyArray, source: Points, labels: Int[Array, " n"], target: Points, loss: str
) -> Float[Array, "2 2"]:
    """The first layer. It starts as the identity, so that directions keep their meaning."""
    classes = len(source) // PER_CLASS

    def total(params: dict[str, Array], key: PRNGKeyArray) -> Float[Array, ""]:
        outputs = jax.nn.relu(source @ params["first"]) @ params["second"] + params["bias"]
        supervised = jnp.sum((outputs - jax.nn.one_hot(labels, classes)) ** 2, axis=1).mean()
        noisy = target + jax.random.normal(key, (2, *target.shape)) / UNIT
        views = jax.nn.relu(noisy @ params["first"])
        extras = 0, jnp.sum((views[0] - views[1]) ** 2, axis=1).mean(), simsiam_loss(views, views)
        return supervised + extras[LOSSES.index(loss)]

    def step(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, None]:
        params, state = carry
        updates, state = optimizer.update(jax.grad(total)(params, key), state)
        return (optax.apply_updates(params, updates), state), None

    optimizer = optax.sgd(0.05)
    params = {"first": jnp.eye(2), "second": jnp.zeros((2, classes)), "bias": jnp.zeros(classes)}
    start = params, optimizer.init(params)
    return jax.lax.scan(step, start, jax.random.split(key, STEPS))[0][0]["first"]


def _scores(source: Points, target: Points) -> Measurement:
    """How far the line between the target's classes has left e₁; accuracy by source class means."""
    means = source.reshape(-1, PER_CLASS, 2).mean(axis=1)
    first, second = target.reshape(-1, PER_CLASS, 2).mean(axis=1)
    right = squared_distances(target, means).argmin(axis=1) == np.arange(len(target)) // PER_CLASS
    return {
        "target_angle": abs(float(np.degrees(np.arctan2(*(second - first)[::-1])))),
        "target_accuracy": 100 * float(right.mean()),
    }
