"""Every objective and its gradients stay finite on degenerate batches."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests import variants
from unida_jax.methods import registry
from unida_jax.methods.context import ORACLE
from unida_jax.methods.interface.base import BACKBONE, Setting
from unida_jax.training.state import Objective, initial_state
from unida_jax.training.step import Batch, make_train_step

BATCH, WIDTH, SIZE = 6, 16, 12


def batches(random):
    rows = random.normal(size=(BATCH, WIDTH)).astype(np.float32)
    yield "ordinary", rows
    yield "identical", np.tile(rows[0], (BATCH, 1))
    yield "zero", 0 * rows
    yield "one zero", rows * (np.arange(BATCH) > 0)[:, None]
    yield "tiny", 1e-20 * rows
    yield "large", 1e3 * rows


def encode(phase, variables, batch, key):
    """The features are the backbone's parameters, so a step takes their gradient."""
    rows = variables["params"]["rows"]
    # A mixed-precision backbone rounds its output, and the gradient that it is handed.
    rows = jnp.where(batch.inputs["mixed"], rows.astype(jnp.bfloat16).astype(rows.dtype), rows)
    return dict.fromkeys(phase.views, rows), {}


def cases(chosen, classes, *marks):
    return [
        pytest.param(*x.values, classes, id=f"{x.id}-{classes}", marks=[*x.marks, *marks])
        for x in chosen
    ]


@pytest.mark.parametrize(
    ("fields", "classes"), cases(variants.ALL, 2) + cases(variants.METHODS, 345, pytest.mark.slow)
)
def test_a_step_stays_finite(fields, classes, quick_compilation):
    setting = Setting(classes, SIZE, SIZE, width=WIDTH, batch_size=BATCH, horizon=2)
    options = registry.recipe(fields["method"], setting).options | fields["options"]
    joined = registry.combine(fields["method"], setting, options)
    if not joined.phases:
        pytest.skip("It takes no gradient steps.")
    objective = Objective(joined, joined.weights(), 1e-3, 1.0, 5e-4)
    start = initial_state(objective, {"params": {"rows": np.zeros((BATCH, WIDTH))}}, seed=0)
    # With no common class, oracle weights are constant and select nothing.
    start.memory[ORACLE] = dict.fromkeys(["source", "target"], np.zeros(SIZE, bool))
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=SIZE)

    for name, phase in joined.phases.items():
        step = jax.jit(make_train_step(objective, name, encode))
        indices = {view.batch: np.arange(BATCH) for view in phase.views.values()}
        for case, rows in batches(random):
            for mixed in (False, True):
                params = start.params | {BACKBONE: {"rows": rows}}
                state = dataclasses.replace(start, params=params)
                for _ in range(3):  # Past every warm-up.
                    state, metrics = jax.device_get(
                        step(state, Batch(indices, {"mixed": mixed}, labels))
                    )
                    for path, x in jax.tree.leaves_with_path((state, metrics)):
                        assert np.isfinite(x).all(), (name, case, jax.tree_util.keystr(path))
