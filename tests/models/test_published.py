"""The pretrained backbones against timm and transformers; `published.py` made the stored values."""

import json
import socket

import jax
import numpy as np
import pytest

from tests.models import published
from unida_jax.models import text
from unida_jax.models.backbones import build_backbone, load_backbone
from unida_jax.models.model_files import model_file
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


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(x, marks=[pytest.mark.slow] * (x in published.OWN_CONFIGS))
        for x in published.CASES
    ],
)
def test_float32_features_match_pytorch(case):
    assert error(case, "float32") < 1e-4


def test_the_text_tower_matches_pytorch_and_made_the_shipped_nouns():
    tower = text.TOWERS[load_backbone("siglip2_base", None, seed=0).origin["digest"]]
    files = [model_file(published.SIGLIP, x) for x in ("model.safetensors", text.TOKENIZER_FILE)]
    shipped, places = np.load(tower.nouns_file), [0, 400, 800, -1]
    phrases = (*text.nouns(), *text.BLANKS)
    prompts = [text.PROMPT.format(phrases[place]) for place in places]
    texts, nouns = np.split(text.embed_texts(published.TEXTS + prompts, tower.network, *files), 2)

    expected = np.array(json.loads(published.STORED.read_text())["siglip2_base, texts"])
    assert np.abs(published.sketch(texts) - expected).max() < 1e-4 * np.abs(expected).max()
    assert len(shipped) == len(set(phrases))
    nouns /= np.linalg.norm(nouns, axis=1, keepdims=True)
    np.testing.assert_allclose(shipped[places], nouns, atol=1e-3)


@pytest.mark.parametrize("case", ["resnet50", "dinov2_small"])
def test_bfloat16_features_stay_close(case):
    assert 1e-4 < error(case, "bfloat16") < 0.1


@pytest.mark.parametrize("name", ["resnet18", "dinov2_small"])
def test_fetched_weights_load_without_the_network(name, monkeypatch):
    online = load_backbone(name, None, seed=0).origin
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda *arguments: attempts.append(arguments))
    monkeypatch.setattr(socket.socket, "send", lambda *arguments: attempts.append(arguments))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *names, **_: attempts.append(names)
    )
    assert load_backbone(name, None, seed=0).origin == online
    assert not attempts
    assert online["name"] == published.CASES[name][1]
    assert len(online["revision"]) == 40
