"""Entropic transport plans between samples and prototypes, from ott-jax. No gradient flows."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

EPSILON = 0.01
"""The unbalanced problem's entropic regularisation."""
TAU = 0.5 / (0.5 + EPSILON)
"""ρ/(ρ + ε), for a penalty of ρ = 0.5 on each marginal's KL divergence."""
ROUNDS = 40


class TransportPlan(NamedTuple):
    """A transport plan, and the potential g for which it is exp((f_i + g_k + cosine)/ε)."""

    matrix: Float[Array, "n prototypes"]
    prototype_potential: Float[Array, " prototypes"]


def balanced_plan(
    cosines: Float[Array, "n prototypes"], epsilon: float = 0.05, rounds: int = 3
) -> Float[Array, "n prototypes"]:
    """Spreads the samples evenly over the prototypes; each row sums to 1/n.

    UniOT stops after three rounds, as SwAV does, well short of equal column sums.
    """
    rows, columns = (jnp.full(size, 1 / size, cosines.dtype) for size in cosines.shape)
    return _sinkhorn(cosines, rows, columns, epsilon, rounds).matrix


def unbalanced_plan(
    cosines: Float[Array, "n classes"],
    sample_mass: Float[Array, " n"],
    class_marginal: Float[Array, " classes"],
    rounds: int = ROUNDS,
    epsilon: float = EPSILON,
    tau: float = TAU,
) -> TransportPlan:
    """Transport that may leave samples and classes short of their mass. Rows of mass 0 are padding.

    A plain round shrinks the error by τ² = 0.96. Over-relaxed by Young's optimal factor it shrinks
    by 0.67, so that 40 rounds do the work of 300.
    """
    relaxation = 2 / (1 + math.sqrt(1 - tau**2))
    # With the samples on the last axis, a CPU vectorises the sums in both directions.
    solution = _sinkhorn(cosines.T, class_marginal, sample_mass, epsilon, rounds, tau, relaxation)
    return TransportPlan(solution.matrix.T, solution.f)


def log_peak_mass(
    cosines: Float[Array, "n classes"], class_potential: Float[Array, " classes"]
) -> Float[Array, " n"]:
    """ln of each row's largest entry in the unbalanced plan, for a sample mass of 1.

    Given the classes' potential, a row's own follows in closed form, so it needs no other row.
    """
    scores = (cosines + class_potential) / EPSILON
    return scores.max(axis=1) - TAU * jax.nn.logsumexp(scores, axis=1)


def _sinkhorn(
    cosines: Float[Array, "n m"],
    rows: Float[Array, " n"],
    columns: Float[Array, " m"],
    epsilon: float,
    rounds: int,
    tau: float = 1.0,
    relaxation: float = 1.0,
) -> Any:
    # ott-jax takes about a second to import, and only UniOT needs it.
    from ott.geometry import geometry
    from ott.solvers import linear
    from ott.solvers.linear import acceleration

    cosines, rows, columns = jax.lax.stop_gradient((cosines, rows, columns))
    return linear.solve(
        geometry.Geometry(cost_matrix=-cosines, epsilon=epsilon),
        a=rows,
        b=columns,
        tau_a=tau,
        tau_b=tau,
        threshold=-1.0,
        min_iterations=rounds,
        max_iterations=rounds,
        inner_iterations=rounds,
        momentum=acceleration.Momentum(value=relaxation),  # type: ignore[call-arg]
    )
