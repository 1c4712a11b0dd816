"""Small models as `transformers` and timm save them, and the features that those libraries give.

`layouts.json` is this file's output, from `python -m tests.models.layouts` with torch, timm 1.1.0
and transformers 5.27.1 installed. It holds each model's settings and the shapes of its tensors,
whose numbers follow from their names. The tests need none of the three libraries.
"""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from tests.models.published import images, sketch

STORED = Path(__file__).with_suffix(".json")
VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT |= {"intermediate_size": 24, "image_size": 32, "patch_size": 8}
TEXT = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 9}
TEXT |= {"intermediate_size": 4}
STAGES = {"depths": [1, 2], "hidden_sizes": [8, 16]}
TOWERS = {"vision_config": VIT, "text_config": TEXT}
SHRUNK = VIT | {"image_size": 56}
# The model's class, its settings, and its image processor's class and settings.
SQUARE, CROP = {"size": {"height": 32, "width": 32}}, {"size": {"shortest_edge": 32}}
BIT = "BitImageProcessor", {"size": {"shortest_edge": 40}, "crop_size": 32}
TRANSFORMERS = {
    "ViTForImageClassification": (VIT, "ViTImageProcessor", SQUARE),
    "Dinov2Model": (SHRUNK, *BIT),
    "Dinov2WithRegistersModel": (SHRUNK, *BIT),
    "CLIPModel": (TOWERS | {"projection_dim": 12}, "CLIPImageProcessor", CROP | {"crop_size": 32}),
    "CLIPVisionModel": (VIT, "CLIPImageProcessor", CROP | {"crop_size": 32}),
    "SiglipVisionModel": (VIT | {"patch_size": 7}, "SiglipImageProcessor", SQUARE),
    "Siglip2VisionModel": (
        VIT | {"num_patches": 16},
        "Siglip2ImageProcessor",
        {"patch_size": 8, "max_num_patches": 16},
    ),
    "ResNetModel": (
        STAGES | {"embedding_size": 8, "layer_type": "basic"},
        "ConvNextImageProcessor",
        CROP,
    ),
    "ConvNextForImageClassification": (STAGES | {"num_stages": 2}, "ConvNextImageProcessor", CROP),
}
BLOCKS = {"embed_dim": 16, "depth": 2, "num_heads": 2, "img_size": 32}
TIMM = {
    "vit_small_patch16_224": BLOCKS,
    "vit_small_patch14_reg4_dinov2": BLOCKS | {"img_size": 28},
    "vit_base_patch16_clip_quickgelu_224": BLOCKS,
    "vit_base_patch16_siglip_224": BLOCKS,
    "vit_so400m_patch16_siglip_256": BLOCKS,
    "convnext_atto": {"depths": [1, 1, 1, 1], "dims": [8, 8, 16, 16]},
}


def numbers(key, shape):
    noise = np.random.default_rng(zlib.crc32(key.encode())).normal(size=shape)
    if len(shape) == 1 and not key.endswith(("bias", "mean")):
        return np.float32(1 + 0.1 * noise)
    return np.asarray(noise * np.prod(shape[1:] or 9) ** -0.5, np.float32)


def write_model(folder, case, shards=1):
    """Writes one entry of layouts.json as its library would."""
    folder.mkdir(exist_ok=True)
    for name, content in case["files"].items():
        (folder / name).write_text(json.dumps(content))
    keys = list(case["shapes"])
    names = (
        [f"model-{n}.safetensors" for n in range(shards)] if shards > 1 else ["model.safetensors"]
    )
    for n, name in enumerate(names):
        arrays = {key: numbers(key, case["shapes"][key]) for key in keys[n::shards]}
        save_file(arrays, folder / name, {"format": "pt"})
    if shards > 1:
        index = {"weight_map": {key: names[n % shards] for n, key in enumerate(keys)}}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return str(folder)


def pictures(side):
    return np.rint(255 * images(side, side)).astype(np.uint8)


def describe(folder):
    """The entry for a model that its library has just saved. Its numbers are replaced."""
    shapes = {key: x.shape for key, x in load_file(folder / "model.safetensors").items()}
    files = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
    write_model(folder, case := {"files": files, "shapes": shapes})
    return case


def from_transformers(name, folder):
    import transformers

    settings, processor, sizes = TRANSFORMERS[name]
    kind, processor = getattr(transformers, name), getattr(transformers, processor)(**sizes)
    kind(kind.config_class(**settings)).save_pretrained(folder)
    processor.save_pretrained(folder)
    case, model = describe(folder), kind.from_pretrained(folder).eval()
    plain = {} if "Siglip2" in name else {"do_resize": False}
    inputs = processor(list(pictures(32)), return_tensors="pt", **plain)
    if name == "CLIPModel":
        return case, model.get_image_features(**inputs).pooler_output
    output = model.base_model(*inputs.values())
    return case, output.last_hidden_state[:, 0] if name.startswith("ViT") else output.pooler_output


def from_timm(name, folder):
    import timm
    import torch

    model = timm.create_model(name, num_classes=2, **TIMM[name])
    timm.models.save_for_hf(model, folder, model_args=TIMM[name], safe_serialization=True)
    case, model = describe(folder), timm.create_model(f"local-dir:{folder}", True).eval()
    colours, side = model.pretrained_cfg, TIMM[name].get("img_size", 32)
    x = torch.tensor(np.float32((pictures(side) / 255 - colours["mean"]) / colours["std"]))
    return case, model.forward_head(model.forward_features(x.permute(0, 3, 1, 2)), pre_logits=True)


if __name__ == "__main__":
    lines = []
    for name in [*TRANSFORMERS, *TIMM]:
        with tempfile.TemporaryDirectory() as folder:
            case, found = (from_timm if name in TIMM else from_transformers)(name, Path(folder))
        case["features"] = sketch(found.detach().flatten(1).numpy()).round(6).tolist()
        for content in case["files"].values():
            for address in ("url", "hf_hub_id", "origin_url", "paper_ids"):
                content.get("pretrained_cfg", {}).pop(address, None)
        lines.append(f' "{name}": {json.dumps(case, separators=(",", ":"))}')
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
