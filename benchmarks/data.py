"""Generated inputs with the sizes of Office-31's, so that the benchmark needs no download."""

from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = 20
# Amazon's images, and the average of the webcam's.
IMAGE_SIDES = {"source": 300, "target": 456}
DOMAIN_SIZES = {"large": 1900, "medium": 540, "small": 330}
# Each half has every domain once as the source and once as the target.
_HALF = [("medium", "small"), ("small", "large"), ("large", "medium")]
TASKS = _HALF + [(target, source) for source, target in _HALF]


def write_images(folder: Path, count: int) -> None:
    """`count` JPEGs for each domain, in class folders, that compress as much as Office-31's."""
    rng = np.random.default_rng(0)
    for domain, side in IMAGE_SIDES.items():
        for index in range(count):
            path = folder / domain / str(index % CLASSES) / f"{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            coarse = Image.fromarray(rng.integers(0, 256, (side // 24, side // 24, 3), np.uint8))
            coarse.resize((side, side), Image.Resampling.BICUBIC).save(path)


def write_features(folder: Path, width: int) -> None:
    """Clustered, non-negative features of length 25, like a ResNet's, in one file per domain."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, width))
    for domain, size in DOMAIN_SIZES.items():
        labels = np.arange(size) % CLASSES
        noise = rng.normal(size=(size, width)) + 0.5 * rng.normal(size=width)
        features = np.maximum(0.5 * centres[labels] + noise, 0)
        features *= 25 / np.linalg.norm(features, axis=1).mean()
        np.savez(folder / f"{domain}.npz", features=np.float32(features), labels=labels)
