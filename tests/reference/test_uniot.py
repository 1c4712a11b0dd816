"""UniOT. The official solver stops early, whereas ours nears the limit; see `STOPPED_EARLY`."""

import jax.numpy as jnp
import numpy as np
import pytest

from tests.reference.harness import assert_close, bind, check, load, make_step, total
from unida_jax.losses import detection, discovery, transport, unit
from unida_jax.methods.context import Head
from unida_jax.methods.interface.base import Setting
from unida_jax.methods.uniot import UniOT
from unida_jax.models.heads import Linear, Mlp

pytestmark = pytest.mark.reference

STOPPED_EARLY = 1e-2
"""The tolerance for what follows from a plan that POT's stopping rule cut short."""


def replay(*draws):
    """A `Draw` that returns the file's draws in turn, each checked against the candidates."""
    remaining = iter(draws)

    def draw(candidates, count):
        rows = np.resize(next(remaining), count).astype(int)
        return jnp.where(candidates[rows], rows, 0)

    return draw


def fillers_first(rows, present):
    """Our real rows and padded fillers, in the file's order."""
    real, fillers = np.split(np.asarray(rows), 2)
    return np.concatenate([fillers[np.split(np.asarray(present), 2)[1]], real])


def labels(found, where):
    return np.where(where, found.labels, len(found.class_mass))


def test_balanced_plan():
    r = load("uniot_sinkhorn")
    assert_close(transport.balanced_plan(r["sim"], r["epsilon"]), r["plan"])
    assert_close(transport.balanced_plan(r["sim"], r["epsilon"], 5000), r["plan_converged"])


@pytest.mark.parametrize("marginal", ["uniform", "skewed"])
@pytest.mark.parametrize(("rounds", "tolerance"), [(200, 1e-7), (transport.ROUNDS, 1e-3)])
def test_unbalanced_plan(marginal, rounds, tolerance):
    r = load("uniot_uot", f"{marginal}_converged_")
    size, tau = len(r["sim"]), r["reg_m"] / (r["reg_m"] + r["reg"])
    masses = jnp.full(size, 1 / size), r[f"beta_{marginal}"]
    plan = transport.unbalanced_plan(r["sim"], *masses, rounds, r["reg"], tau)
    found = detection.Detection(plan, size)
    assert_close(plan.matrix, r["plan"], tolerance)
    assert_close(found.class_mass, r["new_beta"], tolerance)
    assert (labels(found, found.confident) == r["test_labels"]).all()
    assert (labels(found, found.selected) == r["train_labels"]).all()


@pytest.mark.parametrize("prefix", ["pos_", "neg_"])
def test_adaptive_filling(prefix):
    r = load("uniot_fill", prefix)
    size, offered = len(r["feat"]), []

    def draw(candidates, count):
        offered.extend(np.flatnonzero(candidates))
        return replay(r["fill_rows"])(candidates, count)

    arrays = (jnp.asarray(r[key]) for key in ("feat", "prototypes", "beta"))
    cosines, present = detection.fill(*arrays, draw, r["gamma"], transport.ROUNDS)
    assert offered == list(r["pos_candidates"] if prefix == "pos_" else range(size))
    assert present.sum() == size + r["n_fill"]
    assert_close(fillers_first(cosines, present), r["sim_filled"])

    found = detection.detect(cosines, present, r["beta"], transport.ROUNDS)
    assert_close(fillers_first(found.shares, present), r["plan"] / r["plan"].sum(), 1e-3)
    assert_close(found.class_mass, r["new_beta"], 1e-3)
    assert (labels(found, found.confident)[:size] == r["test_labels"]).all()
    assert (labels(found, found.selected)[:size] == r["train_labels"]).all()


def test_whole_step():
    r = load("uniot_step")
    (batch, width), length = r["emb_t"].shape, len(r["queue"])
    method = UniOT(
        Setting(len(r["source_protos"]), batch_size=batch),
        prototypes=len(r["target_protos"]),
        queue_size=length,
        marginal_momentum=r["mu"],
        temperature=r["temp"],
        fill_boundary=r["gamma"],
    )
    prototypes = {"classes": "source_protos", "clusters": "target_protos"}
    definitions = {
        name: Head(Linear(len(r[key]), False), width) for name, key in prototypes.items()
    }
    definitions["projector"] = Head(Mlp((), None), width)
    memory = {"queue": r["queue"], "queue_indices": r["queue_ids"], "class_marginal": r["beta"]}
    count = (r["queue_ptr"] + length) // batch
    assert (count + 1) * batch % length == r["queue_ptr_after"]

    def outputs(a):
        params = {name: {"kernel": a[key].T} for name, key in prototypes.items()}
        heads = bind(definitions, params | {"projector": {}})
        features = {"source": a["emb_s"], "target": a["emb_t"]}
        step = make_step(method, heads, features, r["labels"], r["ids_t"], memory, count)
        step.draw = replay(r["draw_pcd"], r["draw_ccd"], r["fill_rows"])
        terms = method.objective(step)

        target = unit(a["emb_t"])
        neighbours = discovery.nearest_neighbours(target, r["ids_t"], r["queue"], r["queue_ids"])
        rows = jnp.concatenate([target, neighbours, r["queue"][r["draw_pcd"]]])
        targets = discovery.cluster_targets(heads("clusters", rows))
        rows = jnp.concatenate([r["queue"][r["draw_ccd"]], target])
        found = method.detect(heads, rows, r["beta"], replay(r["fill_rows"]))
        chosen = jnp.where(found.selected, found.labels, len(r["beta"]))
        return {
            "loss_cls": terms["classification"],
            "loss_global": step.diagnostics["discovery_global"],
            "loss_local": step.diagnostics["discovery_local"],
            "loss_pcd": terms["discovery"],
            "loss_ccd": terms["detection"],
            "total": total(method, terms, discovery=r["lam"], detection=r["lam"]),
            "neighbours": neighbours,
            "q_anchor": targets[:batch],
            "q_neighbour": targets[batch : 2 * batch],
            "train_labels": chosen[length : length + batch],
            "beta_after": step.memory["class_marginal"],
            "queue_after": step.memory["queue"],
            "queue_ids_after": step.memory["queue_indices"],
        }

    check(r, outputs, looser={"beta_after": STOPPED_EARLY})
