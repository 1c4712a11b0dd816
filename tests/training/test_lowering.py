"""The code's branches for GPUs and TPUs, as far as they can be followed without one."""

import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import unida_jax
from benchmarks import accelerator, ours
from tests import variants
from tests.inspection import SMALL_IMAGES
from unida_jax.models.backbones import build_backbone
from unida_jax.models.precision import default_precision
from unida_jax.runs.fitting import prepare
from unida_jax.training import encoders

pytestmark = pytest.mark.usefixtures("shallow_network")

SMALL = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8}
ARCHITECTURES = [
    {"family": "resnet", "depths": [1, 1], "bottleneck": True},
    {"family": "convnext", "depths": [1, 1], "widths": [4, 8]},
    {"family": "vit", **SMALL, "image_size": 48, "registers": 2, "antialias": True},
    {"family": "siglip", **SMALL, "intermediate_size": 8},
]


def lower(monkeypatch, function, *arguments):
    for name, module in list(sys.modules.items()):
        if name.startswith("unida_jax.") and hasattr(module, "on_cpu"):
            monkeypatch.setattr(module, "on_cpu", lambda: False)
    jax.clear_caches()
    traced = function.trace(*arguments)
    texts = [traced.lower(lowering_platforms=(name,)).as_text() for name in ("cuda", "tpu")]
    jax.clear_caches()
    return texts


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant", [x for x in variants.METHODS + variants.ADDONS if x.id != "cluster_matching"]
)
def test_every_step_lowers(variant, monkeypatch, quick_compilation):
    pipeline, state = prepare(ours.plan(SMALL_IMAGES | variant | {"precision": "bfloat16"}))
    for phase, program in pipeline.programs.by_phase.items():
        batch = pipeline.loader.load(pipeline.batches.draw(phase, range(1)))[1][0]
        for text in lower(monkeypatch, program, state, batch):
            assert "stablehlo.convolution" in text and "callback" not in text


def test_views_that_pass_at_once_train_as_those_that_pass_in_turn(monkeypatch, quick_compilation):
    def trained():
        config = SMALL_IMAGES | {"method": "nscl+uniformity", "steps": 2, "precision": "float64"}
        model = unida_jax.train(config).model
        return model.params, model.statistics

    one_device = jax.devices()[:1]
    monkeypatch.setattr(jax, "devices", lambda: one_device)
    in_turn = trained()
    monkeypatch.setattr(encoders, "on_cpu", lambda: False)
    monkeypatch.delattr(encoders, "_in_turn")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-9), trained(), in_turn)


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda x: x["family"])
def test_every_backbone_lowers_with_its_gradient(architecture, monkeypatch):
    network, images = build_backbone(architecture, "bfloat16"), np.ones((2, 32, 32, 3), np.float32)
    variables = jax.eval_shape(network.init, jax.random.key(0), images)
    gradient = jax.grad(lambda x: network.apply(x, images, True, mutable=True)[0].sum())
    for text in lower(monkeypatch, jax.jit(gradient), variables):
        assert "bf16" in text


@pytest.mark.parametrize(
    ("capability", "expected"), [("7.5", "float32"), ("10.0", "bfloat16"), ("gfx942", "bfloat16")]
)
def test_a_gpu_that_only_emulates_bfloat16_computes_in_float32(capability, expected, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(
        jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)]
    )
    assert default_precision() == expected


@pytest.mark.slow
def test_the_accelerator_check_compares_two_processes(capsys):
    assert not accelerator.check(("source_only", "no_such_method"))
    first, second = capsys.readouterr().out.splitlines()
    assert "agrees" in first and "failed" in second
