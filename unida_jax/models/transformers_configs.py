"""A network's architecture and preprocessing, from the settings files of `transformers`.

Those files leave out what has the library's default, so the defaults are repeated here.
"""

import math
from collections.abc import Mapping
from typing import Any

from unida_jax.models.preprocessing import Preprocessing
from unida_jax.models.transformer import ACTIVATIONS

Settings = Mapping[str, Any]

_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
_TRANSFORMER = {**_BASE, "image_size": 224, "patch_size": 16, "layer_norm_eps": 1e-6}
_CLIP_COLOURS = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class UnsupportedError(Exception):
    """What a model has, or is, that no network here can stand for."""


def architecture(config: Settings) -> dict[str, Any]:
    """For `build_backbone`, without the preprocessing."""
    kind = str(config.get("model_type")).removesuffix("_vision_model")
    own = {**config.get("vision_config", config), **(config.get("vision_config_dict") or {})}
    require(own, num_channels=3)
    if kind == "resnet":
        require(own, hidden_act="relu", downsample_in_first_stage=False)
        require(own, downsample_in_bottleneck=False)
        return {
            "family": "resnet",
            "depths": own.get("depths", [3, 4, 6, 3]),
            "bottleneck": own.get("layer_type", "bottleneck") == "bottleneck",
            "stem_width": own.get("embedding_size", 64),
            "widths": own.get("hidden_sizes", [256, 512, 1024, 2048]),
        }
    if kind == "convnext":
        require(own, hidden_act="gelu", patch_size=4)
        return {
            "family": "convnext",
            "depths": own.get("depths", [3, 3, 9, 3]),
            "widths": own.get("hidden_sizes", [96, 192, 384, 768]),
            "final_eps": own.get("layer_norm_eps", 1e-12),
        }
    if kind in ("siglip", "siglip2"):
        sizes = _sizes(own, "gelu_pytorch_tanh", intermediate_size=3072)
        require(own, vision_use_head=True)
        if kind == "siglip2":  # It has a grid of positions, but no size of its own.
            sizes["image_size"] = math.isqrt(own.get("num_patches", 256)) * sizes["patch_size"]
        return {"family": "siglip", **sizes}
    require(own, qkv_bias=True, use_swiglu_ffn=False)
    if kind == "dinov2":
        return {"family": "dinov2", **_sizes(own, "gelu", patch_size=14, mlp_ratio=4)}
    if kind == "dinov2_with_registers":
        registers = {"registers": own.get("num_register_tokens", 4), "antialias": True}
        return {"family": "dinov2", **_sizes(own, "gelu", mlp_ratio=4), **registers}
    if kind == "vit":
        sizes = _sizes(own, "gelu", layer_norm_eps=1e-12)
    elif kind == "clip":
        sizes = _sizes(own, "quick_gelu", patch_size=32, layer_norm_eps=1e-5) | {"pre_norm": True}
        saved_as = (config.get("architectures") or ["CLIPModel"])[0]
        if saved_as in ("CLIPModel", "CLIPVisionModelWithProjection"):
            sizes["projection_size"] = config.get("projection_dim", 512)
    else:
        raise UnsupportedError(f"its model_type is {config.get('model_type')!r}")
    ratio = own.get("intermediate_size", 3072) / sizes["hidden_size"]
    return {"family": "vit", **sizes, "mlp_ratio": ratio, "layer_scale": False}


def preprocessing(config: Settings, processor: Settings, side: int) -> tuple[Preprocessing, int]:
    """From preprocessor_config.json, with the side of the network's input, by default `side`."""
    kind, named = (
        config["model_type"],
        str(processor.get("image_processor_type") or processor.get("feature_extractor_type")),
    )
    crops = (
        kind.startswith(("clip", "dinov2"))
        if named == "None"
        else named.startswith(("CLIP", "Bit"))
    )
    mean: tuple[float, ...]
    std: tuple[float, ...]
    mean, std = _CLIP_COLOURS if crops else ((0.5,) * 3,) * 2
    mean, std = (
        _channels(processor.get(k, x)) for k, x in (("image_mean", mean), ("image_std", std))
    )
    if not processor.get("do_normalize", True):
        mean, std = (0.0,) * 3, (1.0,) * 3
    scale = 255 * (
        processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1
    )
    mean, std = (tuple(x / scale for x in values) for values in (mean, std))

    size = processor.get("size") or side
    keep_aspect = "shortest_edge" in size if isinstance(size, Mapping) else crops
    resized = side = square_side(size)
    if named.startswith("ConvNext") or "crop_pct" in processor:
        keep_aspect = side < 384
        resized = int(side / (processor.get("crop_pct") or 0.875)) if keep_aspect else side
    elif processor.get("do_center_crop", crops):
        side = square_side(processor.get("crop_size") or 224)
    return Preprocessing(mean, std, min(1, side / resized), keep_aspect), side


def require(settings: Settings, **supported: Any) -> None:
    """Refuses another value of any of these settings."""
    for name, value in supported.items():
        if settings.get(name, value) != value:
            raise UnsupportedError(f"it has {name} = {settings[name]!r}")


def _sizes(own: Settings, activation: str, **defaults: Any) -> dict[str, Any]:
    if (activation := own.get("hidden_act", activation)) not in ACTIVATIONS:
        raise UnsupportedError(f"it has hidden_act = {activation!r}")
    sizes = {name: own.get(name, value) for name, value in (_TRANSFORMER | defaults).items()}
    return sizes | {"image_size": square_side(sizes["image_size"]), "activation": activation}


def square_side(size: Any) -> int:
    """Of a size that is given as a number, a pair or a mapping."""
    if isinstance(size, Mapping):
        size = [size[key] for key in ("shortest_edge", "height", "width") if size.get(key)]
    if len(sides := set(size) if isinstance(size, list) else {size}) != 1:
        raise UnsupportedError("its input is not square")
    return int(sides.pop())


def _channels(value: Any) -> tuple[float, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,) * 3
