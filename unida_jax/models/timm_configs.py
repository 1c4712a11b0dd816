"""A network's architecture and preprocessing, from timm's config.json, which gives only a name."""

import re
from typing import Any

from unida_jax.models.preprocessing import IMAGENET, Preprocessing
from unida_jax.models.transformers_configs import Settings, UnsupportedError, require, square_side

_RESNETS = {
    "resnet18": ([2, 2, 2, 2], False),
    "resnet26": ([2, 2, 2, 2], True),
    "resnet34": ([3, 4, 6, 3], False),
    "resnet50": ([3, 4, 6, 3], True),
    "resnet101": ([3, 4, 23, 3], True),
    "resnet152": ([3, 8, 36, 3], True),
}
_CONVNEXTS = {
    "convnext_atto": ([2, 2, 6, 2], 40),
    "convnext_femto": ([2, 2, 6, 2], 48),
    "convnext_pico": ([2, 2, 6, 2], 64),
    "convnext_nano": ([2, 2, 8, 2], 80),
    "convnext_tiny": ([3, 3, 9, 3], 96),
    "convnext_small": ([3, 3, 27, 3], 96),
    "convnext_base": ([3, 3, 27, 3], 128),
    "convnext_large": ([3, 3, 27, 3], 192),
    "convnext_xlarge": ([3, 3, 27, 3], 256),
}
_TRANSFORMERS = {
    "tiny": (192, 12, 3),
    "small": (384, 12, 6),
    "base": (768, 12, 12),
    "large": (1024, 24, 16),
    "so400m": (1152, 27, 16),
    "huge": (1280, 32, 16),
}
_VIT = re.compile(
    rf"vit_({'|'.join(_TRANSFORMERS)})_patch(\d+)(_reg4(?=_dinov2))?"
    r"(?:_(dinov2|clip|clip_quickgelu|siglip))?(?:_(\d+))?"
)
_TANH_GELU = re.compile(r"vit_(base_patch32_siglip_256|large_patch16_siglip_512|so400m_patch16_.*)")
_ACTIVATIONS = {"gelu": "gelu", "gelu_tanh": "gelu_pytorch_tanh", "quick_gelu": "quick_gelu"}


def architecture(config: Settings) -> dict[str, Any]:
    """For `build_backbone`, without the preprocessing."""
    name, changes = config["architecture"], dict(config.get("model_args") or {})
    require(changes, in_chans=3)
    if name in _RESNETS:
        depths, bottleneck = _RESNETS[name]
        found = {"family": "resnet", "depths": changes.pop("layers", depths)}
        found, pooling = found | {"bottleneck": bottleneck}, "avg"
    elif name in _CONVNEXTS:
        depths, width = _CONVNEXTS[name]
        found, pooling = {"family": "convnext", "depths": changes.pop("depths", depths)}, "avg"
        found["widths"] = changes.pop("dims", [width << stage for stage in range(4)])
    elif match := _VIT.fullmatch(name):
        found = _transformer(match, changes, _side(config))
        pooling = "map" if found["family"] == "siglip" else "token"
    else:
        raise UnsupportedError(f"its architecture is {name!r}")
    require({**config, **changes}, global_pool=pooling)
    harmless = {"num_classes", "in_chans", "global_pool", "drop_rate", "drop_path_rate"}
    if others := sorted(changes.keys() - harmless):
        raise UnsupportedError(f"it has {others[0]} = {changes[others[0]]!r}")
    return found


def preprocessing(config: Settings) -> tuple[Preprocessing, int]:
    """With the side of the network's input."""
    own = config.get("pretrained_cfg", config)
    mean, std = tuple(own.get("mean", IMAGENET.mean)), tuple(own.get("std", IMAGENET.std))
    crop, keep_aspect = min(1, own.get("crop_pct", 0.875)), own.get("crop_mode") != "squash"
    return Preprocessing(mean, std, crop, keep_aspect), _side(config)


def _side(config: Settings) -> int:
    listed = config.get("pretrained_cfg", config).get("input_size", [224])[-1]
    return square_side((config.get("model_args") or {}).get("img_size", listed))


def _transformer(match: re.Match[str], changes: dict[str, Any], side: int) -> dict[str, Any]:
    """Takes what it uses out of `changes`."""
    size, patch, registers, kind, _ = match.groups("")
    width, depth, heads = _TRANSFORMERS[size]
    usual = (
        "quick_gelu" if "quick" in kind else "gelu_tanh" if _TANH_GELU.match(match[0]) else "gelu"
    )
    if (activation := changes.pop("act_layer", usual)) not in _ACTIVATIONS:
        raise UnsupportedError(f"it has act_layer = {activation!r}")
    ratio = changes.pop("mlp_ratio", 3.7362 if size == "so400m" else 4)
    found = {
        "hidden_size": changes.pop("embed_dim", width),
        "num_hidden_layers": changes.pop("depth", depth),
        "num_attention_heads": changes.pop("num_heads", heads),
        "patch_size": square_side(changes.pop("patch_size", int(patch))),
        "image_size": square_side(changes.pop("img_size", side)),
        "activation": _ACTIVATIONS[activation],
    }
    hidden = int(ratio * found["hidden_size"])
    if kind == "siglip":
        return {"family": "siglip", **found, "intermediate_size": hidden}
    found |= {"mlp_ratio": hidden / found["hidden_size"], "layer_scale": kind == "dinov2"}
    found |= {"registers": 4, "class_position": False} if registers else {}
    found |= {"pre_norm": True, "layer_norm_eps": 1e-5} if kind.startswith("clip") else {}
    return {"family": "vit", **found, "antialias": True}
