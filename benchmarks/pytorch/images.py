"""JPEGs to batches, with torchvision's transforms in loader workers."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms


def transform(name: str, size: int) -> transforms.Compose:
    """One of the papers' pipelines, or "test"."""
    side, flip = round(size * 8 / 7), transforms.RandomHorizontalFlip()

    def jitter(saturation: float) -> transforms.RandomApply:
        return transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, saturation, 0.1)], 0.8)

    steps = {
        "test": [transforms.Resize((side, side)), transforms.CenterCrop(size)],
        "square": [transforms.Resize((side, side)), transforms.RandomCrop(size), flip],
        "short_side": [transforms.Resize(side), transforms.RandomCrop(size), flip],
        "mild": [transforms.RandomResizedCrop(size, (0.8, 1)), flip, jitter(0.2)],
        "strong": [
            transforms.RandomResizedCrop(size, (0.2, 1)),
            jitter(0.4),
            transforms.RandomGrayscale(0.2),
            transforms.RandomApply([transforms.GaussianBlur(9)], 0.5),
            flip,
        ],
    }
    standardize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    return transforms.Compose([*steps[name], transforms.ToTensor(), standardize])


class Images(Dataset):
    """A folder per class, named by its number. An image is decoded once for all its views."""

    def __init__(self, folder: Path, views: dict[str, str], size: int) -> None:
        self.paths = sorted(folder.rglob("*.jpg"))
        self.views = {name: transform(kind, size) for name, kind in views.items()}

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[dict[str, torch.Tensor], int, int]:
        image = Image.open(self.paths[index]).convert("RGB")
        views = {name: view(image) for name, view in self.views.items()}
        return views, index, int(self.paths[index].parent.name)

    def loader(self, batch_size: int, workers: int, endless: bool = False) -> Iterable[Any]:
        """Batches in order, or shuffled without end."""
        epochs = (torch.randperm(len(self)).tolist() for _ in itertools.count())
        return DataLoader(
            self,
            batch_size,
            sampler=itertools.chain.from_iterable(epochs) if endless else None,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=torch.cuda.is_available(),
        )
