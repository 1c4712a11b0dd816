"""The backbones by name: their architectures and their weights."""

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from unida_jax.errors import UserError, check_choice
from unida_jax.models import weights
from unida_jax.models.dinov2 import DINOv2
from unida_jax.models.precision import PRECISIONS
from unida_jax.models.resnet import ResNet
from unida_jax.models.siglip import SigLIP
from unida_jax.models.tiny import TinyNet

Network = ResNet | DINOv2 | SigLIP | TinyNet
FAMILIES: dict[str, type[Network]] = {
    "resnet": ResNet,
    "dinov2": DINOv2,
    "siglip": SigLIP,
    "tiny": TinyNet,
}
RANDOM = "none"
WEIGHTS_FILE = "model.safetensors"


class Preset(NamedTuple):
    """What a backbone's name stands for."""

    architecture: dict[str, Any]
    pretrained: str
    smallest_image: int


def _resnet(depths: list[int], bottleneck: bool, pretrained: str) -> Preset:
    return Preset({"family": "resnet", "depths": depths, "bottleneck": bottleneck}, pretrained, 32)


def _dinov2(width: int, depth: int, heads: int, pretrained: str) -> Preset:
    sizes = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads}
    return Preset({"family": "dinov2", **sizes}, pretrained, DINOv2.patch_size)


def _siglip(width: int, depth: int, heads: int, pretrained: str) -> Preset:
    sizes = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads}
    architecture = {"family": "siglip", **sizes, "intermediate_size": 4 * width}
    return Preset(architecture, pretrained, SigLIP.patch_size)


BACKBONES = {
    "resnet50": _resnet([3, 4, 6, 3], True, "timm/resnet50.tv_in1k"),
    "resnet18": _resnet([2, 2, 2, 2], False, "timm/resnet18.tv_in1k"),
    "dinov2_small": _dinov2(384, 12, 6, "facebook/dinov2-small"),
    "dinov2_base": _dinov2(768, 12, 12, "facebook/dinov2-base"),
    "dinov2_large": _dinov2(1024, 24, 16, "facebook/dinov2-large"),
    "siglip2_base": _siglip(768, 12, 12, "google/siglip2-base-patch16-224"),
    "tiny": Preset({"family": "tiny", "channels": [16, 32, 64, 128]}, RANDOM, 8),
}


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A network's description and weights."""

    architecture: dict[str, Any]  # Plain JSON, from which `build_backbone` makes the module.
    width: int  # The number of features.
    variables: weights.Variables  # "params" and "batch_stats", as float32 NumPy arrays.
    origin: dict[str, Any]  # The weights' `name`, hub `revision` and content `digest`.


def check_backbone(name: str, pretrained: str | None, image_size: int) -> None:
    """Refuses settings that cannot work, without downloading anything."""
    _local_file(_source(name, pretrained))
    architecture, _, smallest = BACKBONES[name]
    if image_size < smallest:
        raise UserError(f"{name} needs an image_size of at least {smallest}, not {image_size}.")
    if architecture["family"] in ("dinov2", "siglip") and (extra := image_size % smallest):
        raise UserError(
            f"{name} needs an image_size that is a multiple of {smallest}, not {image_size}."
            f" Use {image_size - extra} or {image_size - extra + smallest}."
        )


def load_backbone(name: str, pretrained: str | None, seed: int) -> Backbone:
    """Reads or draws a backbone's weights.

    Args:
        name: One of `BACKBONES`.
        pretrained: None for the name's own weights, "none" for random ones, a Hugging Face model
            such as "timm/resnet50.a1_in1k", or a local safetensors file.
        seed: Fixes random weights.
    """
    source = _source(name, pretrained)
    architecture, file, revision = dict(BACKBONES[name].architecture), _local_file(source), None
    if file is None and source != RANDOM:
        file = weights.hub_file(source, WEIGHTS_FILE)
        revision = file.parent.name
    if file and architecture["family"] == "dinov2":
        config = (
            weights.hub_file(source, "config.json") if revision else file.with_name("config.json")
        )
        if config.exists():
            architecture |= _dinov2_sizes(config)
    network = build_backbone(architecture, "float32")
    tensors = list(network.tensors())
    arrays = (
        weights.read_arrays(file, tensors, name) if file else weights.random_arrays(tensors, seed)
    )
    origin = {
        "name": source,
        "revision": revision,
        "digest": weights.content_digest(architecture, arrays),
    }
    return Backbone(architecture, network.width, weights.to_variables(arrays, tensors), origin)


def build_backbone(architecture: Mapping[str, Any], precision: str) -> Network:
    """The module that maps `(images, train, mask)` to features. Images are in [0, 1]."""
    check_choice("precision", precision, PRECISIONS)
    # Tuples keep the module hashable, so that it can be a static argument of `jit`.
    sizes = {k: tuple(v) if isinstance(v, list) else v for k, v in architecture.items()}
    return FAMILIES[str(sizes.pop("family"))](**sizes, precision=precision)  # type: ignore[arg-type]


def model_file(source: str, name: str) -> Path:
    """A file of the model that `source` names: on the hub, or beside its local weights."""
    local = _local_file(source)
    if local is None:
        return weights.hub_file(source, name)
    path = local if name == WEIGHTS_FILE else local.with_name(name)
    if not path.is_file():
        raise UserError(f"There is no {name} beside {local}. Copy the model's own there.")
    return path


def is_random(name: str, pretrained: str | None) -> bool:
    """Whether the weights are drawn from the seed."""
    return _source(name, pretrained) == RANDOM


def _source(name: str, pretrained: str | None) -> str:
    check_choice("backbone", name, BACKBONES)
    source = pretrained or BACKBONES[name].pretrained
    return RANDOM if source.lower() == RANDOM else source


def _local_file(source: str) -> Path | None:
    """The file that `source` names, or None where it names random weights or a model on the hub."""
    if source == RANDOM:
        return None
    path = Path(source).expanduser()
    if path.is_dir():
        path /= WEIGHTS_FILE
    if path.is_file():
        return path
    is_file_name = Path(source).suffix.lower() in {".safetensors", ".pt", ".pth", ".bin", ".ckpt"}
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) and not is_file_name:
        return None
    raise UserError(
        f"There is no weights file at {path}. Set `pretrained` to a .safetensors file, to a Hugging"
        f" Face model such as timm/resnet50.a1_in1k, or to {RANDOM!r} for random weights."
    )


def _dinov2_sizes(path: Path) -> dict[str, Any]:
    """The fields of `DINOv2` that a model's config.json sets."""
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore the model's own.") from error
    if "model_type" not in config:  # Some other program's settings, in the same folder.
        return {}
    supported = {"model_type": "dinov2", "hidden_act": "gelu", "use_swiglu_ffn": False}
    for field, value in supported.items():
        if config.get(field, value) != value:
            raise UserError(
                f"{path} has {field} = {config[field]!r}, and only {value!r} is supported. Use the"
                " weights of a small, base or large DINOv2 without registers."
            )
    fields = {field.name for field in dataclasses.fields(DINOv2)} - {"name", "parent", "precision"}
    return {field: config[field] for field in sorted(fields & config.keys())}
