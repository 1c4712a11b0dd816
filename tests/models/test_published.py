"""The pretrained backbones against timm and transformers; `published.py` made the stored values."""

import json
import socket

import jax
import numpy as np
import pytest

from tests.models import published
from unida_jax.models.backbones import build_backbone, load_backbone
from unida_jax.platform.compiler import compiler_options


def features(case, precision):
    name, repository, *size = published.CASES[case]
    backbone = load_backbone(name, repository, seed=0)
    network = build_backbone(backbone.architecture, precision)
    apply = jax.jit(network.apply, compiler_options=compiler_options(precision))
    result = np.asarray(apply(backbone.variables, published.images(*size)))
    assert (result.shape, result.dtype) == ((2, backbone.width), np.float32)
    return result


def error(case, precision):
    expected = np.array(json.loads(published.STORED.read_text())[case])
    difference = published.sketch(features(case, precision)) - expected
    return np.abs(difference).max() / np.abs(expected).max()


@pytest.mark.parametrize("case", published.CASES)
def test_float32_features_match_pytorch(case):
    assert error(case, "float32") < 1e-4


@pytest.mark.parametrize("case", ["resnet50", "dinov2_small"])
def test_bfloat16_features_stay_close(case):
    assert 1e-4 < error(case, "bfloat16") < 0.1


@pytest.mark.parametrize("name", ["resnet18", "dinov2_small"])
def test_fetched_weights_load_without_the_network(name, monkeypatch):
    online = load_backbone(name, None, seed=0).origin
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda *arguments: attempts.append(arguments))
    monkeypatch.setattr(socket.socket, "send", lambda *arguments: attempts.append(arguments))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: attempts.append(names))
    assert load_backbone(name, None, seed=0).origin == online
    assert not attempts
    assert online["name"] == published.CASES[name][1]
    assert len(online["revision"]) == 40
