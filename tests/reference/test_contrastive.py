"""SimSiam and NSCL."""

import jax.numpy as jnp
import pytest

from tests.reference.harness import assert_close, bind, check, linear, load, make_step, norm
from unida_jax.losses import simsiam_loss, soft_contrastive
from unida_jax.losses.all_in_one import all_in_one_terms
from unida_jax.methods.addons.ssl import VIEWS, SimSiam
from unida_jax.methods.context import Head
from unida_jax.methods.interface.base import Setting
from unida_jax.methods.nscl import NSCL
from unida_jax.models.heads import Linear, SimSiamProjector

pytestmark = pytest.mark.reference


def test_simsiam():
    r = load("simsiam")
    addon, (width, hidden) = SimSiam(Setting()), r["proj3_w"].shape
    predictor = addon.heads()["ssl_predictor"].module.clone(
        hidden=(len(r["pred1_w"]),), width=width
    )
    definitions = {
        "ssl_projector": Head(SimSiamProjector(hidden, width), r["feat1"].shape[1]),
        "ssl_predictor": Head(predictor, width),
    }

    def outputs(a):
        body = {f"hidden_{i}": linear(a, f"proj{i + 1}") for i in (0, 1)}
        body |= {f"norm_{i}": norm(a, f"proj{i + 1}_bn") for i in (0, 1)}
        params = {
            "ssl_projector": {"body": body, "output": linear(a, "proj3")},
            "ssl_predictor": {
                "hidden_0": linear(a, "pred1"),
                "norm_0": norm(a, "pred1_bn"),
                "output": linear(a, "pred2"),
            },
        }
        features = dict(zip(VIEWS, (a["feat1"], a["feat2"]), strict=True))
        step = make_step(addon, bind(definitions, params), features)
        loss = addon.objective(step)["ssl"]
        running = step.heads.statistics["ssl_projector"]["body"]["norm_0"]
        z1, z2 = step.heads("ssl_projector", step.stack(*VIEWS))
        return {
            "loss": loss,
            "z1": z1,
            "z2": z2,
            "p1": step.heads("ssl_predictor", z1),
            "p2": step.heads("ssl_predictor", z2),
            "proj1_bn_mean_after": running["mean"],
            "proj1_bn_var_after": running["var"],
        }

    check(r, outputs)
    projections = jnp.stack([r["z1"], r["z2"]])
    check(r, lambda a: {"loss": simsiam_loss(jnp.stack([a["p1"], a["p2"]]), projections)})


@pytest.mark.parametrize("suffix", ["", "_far"])
def test_soft_contrastive_loss(suffix):
    r = load("nscl_scl")
    kernels = {"input_freedom": r["nu_y"], "output_freedom": r["nu_z"]}
    kernels |= {"input_scale": r["sigma_y"], "output_scale": r["sigma_z"]}
    method = NSCL(Setting(), near_rate=r["near_rate"], **kernels)

    def outputs(a):
        features = jnp.stack([a["feat1"], a["feat2"]])
        projections = jnp.stack([a[f"z1{suffix}"], a[f"z2{suffix}"]])
        inputs, outputs = method.similarities(features, projections)
        loss = {f"loss{suffix}": method.contrast(features, projections)["scl"]}
        return loss if suffix else loss | {"P": inputs, "Q": outputs}

    check(r, outputs)
    for side in "yz":
        assert_close(soft_contrastive.t_density_peak(r[f"nu_{side}"]), r[f"c_nu_{side}"])


@pytest.mark.parametrize("prefix", ["small_", "large_"])
def test_all_in_one(prefix):
    r = load("nscl_aio", prefix)
    method = NSCL(Setting(), top_k=r["top_k"], margin_weight=r["margin_weight"])

    def outputs(a):
        logits = a["logits"]
        flat = logits.reshape(len(logits), -1)
        terms = method.all_in_one(logits, r["labels"], logits)
        positive, negative, margin = all_in_one_terms(logits, r["labels"], r["top_k"])
        closest, score, *_ = method.decide(lambda name, x: flat, {}, flat)
        return {
            "ce": terms["classification"],
            "aio": terms["all_in_one"],
            "ent": terms["open_entropy"],
            "pos": positive,
            "neg": negative,
            "margin": r["margin_weight"] * margin,
            "preds": jnp.where(score > method.threshold, logits.shape[2], closest),
        }

    check(r, outputs)


def test_all_in_one_head():
    r = load("nscl_aio")
    weights = {"aio_gates": r["head_w1"], "aio": r["head_w2"]}
    definitions = {name: Head(Linear(len(w), False), w.shape[1]) for name, w in weights.items()}
    heads = bind(definitions, {name: {"kernel": w.T} for name, w in weights.items()})
    assert_close(NSCL(Setting()).pair_logits(heads, r["head_z"]), r["head_logits"])
