"""DANCE, OVANet and MLNet."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.reference.harness import assert_close, bind, check, linear, load, make_step, total
from unida_jax.losses import clustering, neighbourhoods, one_vs_all, unit
from unida_jax.methods import mlnet, ovanet
from unida_jax.methods.dance import DANCE
from unida_jax.methods.interface.base import Setting

pytestmark = pytest.mark.reference


def predictions(method, decision, unknown):
    return jnp.where(decision.unknown_score > method.threshold, unknown, decision.closest_class)


def test_dance():
    r = load("dance")
    classes, width = r["cls_w"].shape
    method = DANCE(Setting(classes, width=width), temperature=r["temp"], margin=r["margin"])

    def outputs(a):
        heads = bind(method.heads(), {"classifier": linear(a, "cls")})
        features = {"source": a["feat_s"], "target": a["feat_t"]}
        step = make_step(method, heads, features, r["labels"], r["index_t"], {"bank": r["memory"]})
        terms = method.objective(step)
        return {
            "loss_nc": terms["clustering"],
            "loss_es": terms["separation"],
            "total": total(method, terms, clustering=r["eta"], separation=r["eta"]),
            "logits_t": step.logits("target"),
            "memory_after": step.memory["bank"],
            "preds": predictions(method, method.decide(heads, {}, a["feat_t"]), classes),
        }

    check(r, outputs)
    check(
        r,
        lambda a: {"loss_es": clustering.entropy_separation(a["logits_t"], r["rho"], r["margin"])},
    )


def test_ovanet():
    r = load("ovanet")
    method, classes = ovanet.OVANet(Setting()), r["closed_logits_t"].shape[1]

    def outputs(a):
        def heads(name, pairs):
            return pairs if name == "open" else r["closed_logits_t"][: len(pairs)]

        pairs = {"source": a["open_logits_s"], "target": a["open_logits_t"]}
        features = {name: x.reshape(len(x), -1) for name, x in pairs.items()}
        terms = method.objective(make_step(method, heads, features, r["labels"]))
        probabilities = jax.nn.softmax(a["open_logits_s"], axis=1)
        positive, negative = one_vs_all.positive_and_negative(probabilities, r["labels"])
        decision = method.decide(heads, {}, features["target"])
        return {
            "loss_pos": positive,
            "loss_neg": negative,
            "loss_ova": terms["one_vs_all"],
            "loss_ent": terms["open_entropy"],
            "p_unknown": decision.unknown_score,
            "preds": predictions(method, decision, classes),
        }

    check(r, outputs)


def mlnet_method(r):
    classes, width = r["closed_w"].shape
    horizon = round(r["period"] / mlnet.SET_PERIOD)
    setting = Setting(classes, target_size=len(r["memory"]), width=width, horizon=horizon)
    return mlnet.MLNet(setting, r["neighbour_ratio"], r["scale"], r["mix_alpha"])


def mlnet_heads(method, a):
    return bind(method.heads(), {name: linear(a, name) for name in ("closed", "open")})


def test_mlnet_over_three_steps(monkeypatch):
    r = load("mlnet")
    method = mlnet_method(r)
    memory = method.memory() | {"bank": unit(r["memory"])}
    weights = {"open_entropy": "w_ent", "mixup": "w_mix", "consistency": "w_cc"}
    weights = {term: r[key] for term, key in (weights | {"neighbourhood": "w_nb"}).items()}

    def take_step(a):
        monkeypatch.setattr(jax.random, "beta", lambda *_: a["mix"][:, None])
        features = {"source": a["feat_s"], "target": a["feat_t"]}
        heads = mlnet_heads(method, a)
        step = make_step(method, heads, features, a["labels"], a["index_t"], memory, a["step"])
        return method.objective(step), step.memory

    def outputs(a):
        terms, after = take_step(a)
        similarities = neighbourhoods.bank_similarities(a["feat_t"], a["index_t"], after["bank"])
        return {
            "loss_cls": terms["classification"],
            "loss_ova": terms["one_vs_all"],
            "loss_ent": terms["open_entropy"],
            "loss_mix": terms["mixup"],
            "loss_cc": terms["consistency"],
            "loss_nb": terms["neighbourhood"],
            "total": total(method, terms, **weights),
            "neighbours": neighbourhoods.neighbours(similarities, r["neighbour_ratio"]),
        }

    for prefix in ("warm_", "refresh_", "stale_"):
        own = load("mlnet", prefix)
        check(own, outputs)
        memory = jax.jit(lambda own=own: take_step(own)[1])()
        assert_close(memory["bank"], unit(own["memory_after"]))

    size, words = len(r["sets"]), np.asarray(memory["neighbour_sets"])
    members = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")[:, :size]
    assert (members == r["sets"]).all()
    others = ~jnp.eye(size, dtype=bool)
    overlap = neighbourhoods.jaccard(memory["neighbour_sets"], jnp.arange(size), others)
    assert_close(overlap, r["jaccard"])


def test_mlnet_decision():
    r = load("mlnet")
    method = mlnet_method(r)
    decision = method.decide(mlnet_heads(method, r), {}, r["test_feat"])
    assert (predictions(method, decision, len(r["closed_w"])) == r["preds"]).all()
