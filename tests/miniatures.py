"""Tiny generated copies of the benchmarks, with the real class names and the official layouts."""

from pathlib import Path

import numpy as np
from PIL import Image

from unida_jax.data.benchmarks.catalogue import BENCHMARKS


def official_path(name, domain, class_name, label, number):
    """Where the benchmark's official archive puts one image."""
    if name == "office31":
        return f"{domain}/images/{class_name}/frame_{number:04}.jpg"
    if name == "officehome":
        folder = domain.replace("_", " ").title()
        return f"OfficeHomeDataset_10072016/{folder}/{class_name}/{number:05}.jpg"
    if name == "visda":
        suffix = "png" if domain == "train" else "jpg"
        return f"{domain}/{class_name}/{class_name}_{number}.{suffix}"
    return f"{domain}/{class_name}/{domain}_{label + 1:03}_{number:06}.jpg"


def write_image(path, label=0, seed=0, size=(16, 16)):
    """Writes a pattern that depends on `label`, under noise that depends on `seed`."""
    pattern = np.random.default_rng(label).uniform(30, 225, (4, 4, 3))
    noise = np.random.default_rng([label, seed]).normal(0, 15, pattern.shape)
    pixels = (pattern + noise).clip(0, 255).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR).save(path)
    return path


def write_miniature(name, data_dir, *, images_per_class=2, domains=None, size=(16, 16)):
    """Writes `data_dir/name`, by default with the domains of the papers' tasks."""
    benchmark, root = BENCHMARKS[name], Path(data_dir) / name
    for domain in domains or dict.fromkeys(sum(benchmark.tasks, ())):
        lines = []
        for label, class_name in enumerate(benchmark.classes):
            if class_name in benchmark.absent.get(domain, ()):
                continue
            for number in range(1, images_per_class + 1):
                path = official_path(name, domain, class_name, label, number)
                seed = number * len(benchmark.domains) + benchmark.domains.index(domain)
                write_image(root / path, label, seed, size)
                lines.append(f"{path} {label}\n")
        if name == "domainnet":
            (root / f"{domain}_train.txt").write_text("".join(lines))
        if name == "visda":
            relative = [line.removeprefix(f"{domain}/") for line in lines]
            (root / domain / "image_list.txt").write_text("".join(relative))
    return root
