"""Backbones from a model's own files; `layouts.py` made the stored values."""

import json

import jax
import numpy as np
import pytest

import unida_jax
from tests.miniatures import write_image
from tests.models import layouts
from unida_jax import UserError
from unida_jax.models import backbones, text
from unida_jax.models.backbones import build_backbone, find_backbone, load_backbone

CASES = json.loads(layouts.STORED.read_text())


@pytest.mark.parametrize("name", CASES)
def test_features_match_the_model_s_own_library(name, tmp_path, quick_compilation):
    folder = layouts.write_model(tmp_path, CASES[name], shards=1 + len(name) % 2)
    backbone = load_backbone(folder, None, 0)
    network = build_backbone(json.loads(json.dumps(backbone.architecture)), "float32")
    side = 28 if "patch14" in name else 32
    assert find_backbone(folder).image_size == (224 if name == "convnext_atto" else side)
    found = jax.jit(network.apply)(backbone.variables, np.float32(layouts.pictures(side) / 255))
    expected = np.array(CASES[name]["features"])
    assert (
        np.abs(layouts.sketch(np.asarray(found)) - expected).max() < 1e-4 * np.abs(expected).max()
    )


@pytest.mark.parametrize(
    ("name", "crop", "keep_aspect"),
    [
        ("ViTForImageClassification", 1, False),
        ("Dinov2Model", 0.8, True),
        ("CLIPModel", 1, True),
        ("ResNetModel", 32 / 36, True),
        ("vit_small_patch16_224", 0.9, True),
    ],
)
def test_the_crop_is_the_model_s_own(name, crop, keep_aspect, tmp_path):
    architecture = find_backbone(layouts.write_model(tmp_path, CASES[name])).architecture
    assert build_backbone(architecture, "float32").preprocessing[2:] == (crop, keep_aspect)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "swin"}, "model_type is 'swin'"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, "use_swiglu_ffn = True"),
        ({"architecture": "resnet50d"}, "architecture is 'resnet50d'"),
        ({"architecture": "vit_base_patch16_224", "global_pool": "avg"}, "global_pool = 'avg'"),
        ({"architecture": "resnet50", "model_args": {"cardinality": 2}}, "cardinality = 2"),
        ({"architecture": "resnet50", "model_args": {"layers": 2}}, "cannot be read"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights(config, words, tmp_path, monkeypatch):
    asked = []

    def download(*names, revision):
        asked.append((*names, revision))
        (tmp_path / "config.json").write_text(json.dumps(config))
        return tmp_path / "config.json"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(UserError, match=f"{words}.*embeddings"):
        unida_jax.adapt("source", "target", backbone="Some/Model@v2")
    assert asked == [("Some/Model", "config.json", "v2")]


def test_blocks_with_more_in_them_are_refused(tmp_path):
    case = CASES["vit_small_patch16_224"]
    more = case | {"shapes": case["shapes"] | {"blocks.0.attn.q_norm.weight": [8]}}
    with pytest.raises(UserError, match=r"no place for .*q_norm"):
        load_backbone(layouts.write_model(tmp_path, more), None, 0)


def test_the_default_is_one_model_by_its_short_name_and_by_its_own():
    name = backbones.BACKBONES["siglip2_base"].pretrained
    assert load_backbone(name, None, 0).origin["digest"] in text.TOWERS


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("CLIPModel", {}),
        pytest.param(
            "ConvNextForImageClassification",
            {"frozen": False, "method": "source_only", "steps": 2, "batch_size": 4},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_run_outlives_its_model_s_folder(name, fields, tmp_path, monkeypatch, quick_compilation):
    monkeypatch.chdir(tmp_path)
    layouts.write_model(tmp_path / "Model", CASES[name])
    for number in range(12):
        write_image(
            tmp_path / "s" / "ab"[number % 2] / f"{number}.png", number % 2, number, (40, 20)
        )
    run = unida_jax.adapt("s", "s", "run", backbone="Model", **fields)
    assert run.config.image_size == 32
    (tmp_path / "Model").rename("gone")
    assert list(unida_jax.load("run").predict("s")) == list(run.predictions)
