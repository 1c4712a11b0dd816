"""Features of the published networks, as PyTorch computes them.

`published.json` is this file's output, from `python tests/models/published.py` with torch,
timm 1.1.0 and transformers 5.27.1 installed. The tests need none of the three.
"""

import json
from pathlib import Path

import numpy as np

STORED = Path(__file__).with_suffix(".json")
SIGLIP = "google/siglip2-base-patch16-224"
# The backbone, the model on the hub, and the image's height and width.
CASES = {
    "resnet50": ("resnet50", "timm/resnet50.tv_in1k", 224, 224),
    "resnet18": ("resnet18", "timm/resnet18.tv_in1k", 224, 224),
    "resnet18 at odd sizes": ("resnet18", "timm/resnet18.a1_in1k", 75, 50),
    "dinov2_small": ("dinov2_small", "facebook/dinov2-small", 224, 224),
    "dinov2_small, oblong": ("dinov2_small", "facebook/dinov2-small", 56, 98),
    "siglip2_base": ("siglip2_base", SIGLIP, 224, 224),
}
OWN_CONFIGS = (
    "google/vit-base-patch16-224",
    "microsoft/resnet-50",
    "timm/convnext_tiny.fb_in22k",
    "google/siglip-base-patch16-224",
    "facebook/dinov2-with-registers-small",
)
CASES |= {name: (name, name, 224, 224) for name in OWN_CONFIGS}
TEXTS = ["this is a photo of back pack.", "Größe 12, 自転車", "", "very " * 80 + "long"]


def images(height, width):
    """Two smooth, asymmetric patterns in [0, 1]."""
    image, row, column, channel = np.ogrid[1:3, :height, :width, 1:4]
    waves = np.sin(row * column / (300 * image) + channel) * np.cos(row * channel / 17 + image)
    return (0.5 + 0.5 * waves).astype(np.float32)


def sketch(features):
    """Eight fixed mixtures of each image's features, so that a few numbers depend on them all."""
    return features @ np.cos(np.outer(np.arange(features.shape[1]) ** 1.5, np.arange(1, 9)))


def torch_text_features():
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP)
    fixed = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    tokens = tokenizer([text.lower() for text in TEXTS], **fixed).input_ids
    with torch.no_grad():
        tower = transformers.AutoModel.from_pretrained(SIGLIP).eval().text_model
        return tower(tokens).pooler_output.numpy()


def torch_features(repository, height, width):
    import torch
    import transformers

    if repository.startswith("google/"):
        x = torch.from_numpy(2 * images(height, width) - 1).permute(0, 3, 1, 2)
        with torch.no_grad():
            model = transformers.AutoModel.from_pretrained(repository).eval()
            if "siglip" in repository:
                return model.vision_model(x).pooler_output.numpy()
            return model(x).last_hidden_state[:, 0].numpy()

    import timm

    mean, std = np.float32([timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD])
    x = torch.from_numpy((images(height, width) - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        if repository.startswith("timm/"):
            return timm.create_model(f"hf-hub:{repository}", True, num_classes=0).eval()(x).numpy()
        output = transformers.AutoModel.from_pretrained(repository).eval()(x).pooler_output
        return output.flatten(1).numpy()


if __name__ == "__main__":
    values = {name: sketch(torch_features(*case[1:])).round(6) for name, case in CASES.items()}
    values["siglip2_base, texts"] = sketch(torch_text_features()).round(6)
    lines = (f' "{name}": {json.dumps(x.tolist())}' for name, x in values.items())
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
