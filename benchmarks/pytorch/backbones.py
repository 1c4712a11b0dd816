"""The networks, with random weights, in each baseline's number format."""

from typing import Any

import torch
import torchvision
from torch import Tensor, nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def network(name: str, image_size: int) -> tuple[nn.Module, int]:
    """A backbone without a classifier, and its number of features."""
    if name.startswith(("dinov2", "siglip")):
        import timm

        family, _, size = name.partition("_")
        kind = "patch14_dinov2" if family == "dinov2" else "patch16_siglip_224"
        model: Any = timm.create_model(f"vit_{size}_{kind}", img_size=image_size, num_classes=0)
        return model, model.num_features
    model = torchvision.models.get_model(name)
    width, model.fc = model.fc.in_features, nn.Identity()
    return model, width


class Backbone(nn.Module):
    """Images on the host to float32 features on the device."""

    def __init__(self, name: str, image_size: int, style: str) -> None:
        super().__init__()
        self.network, self.width = network(name, image_size)
        self.mixed = style != "official"
        self.layout = torch.channels_last if self.mixed else torch.contiguous_format
        self.network.to(DEVICE, memory_format=self.layout)  # type: ignore[call-overload]
        if style == "compiled":
            # Without gradients, freezing folds BatchNorm and packs the weights once.
            self.network.compile(dynamic=False, options={"freezing": True})

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(DEVICE, non_blocking=True, memory_format=self.layout)
        with torch.autocast(DEVICE.type, torch.bfloat16, self.mixed):
            return self.network(images).float()


class Adapter(nn.Module):
    """What stands in for the backbone on cached features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, 128), nn.Linear(128, width, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.up(self.down(features).relu())
