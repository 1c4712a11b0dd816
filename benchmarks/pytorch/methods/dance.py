"""DANCE."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from benchmarks.pytorch.methods.base import Method, Rows, Sizes, entropy

TEMPERATURE = 0.05


class DANCE(Method):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.classifier = nn.Linear(sizes.width, sizes.classes, bias=False)
        self.unit_heads = [self.classifier]
        self.bank = nn.Buffer(torch.zeros(sizes.target_size, sizes.width), persistent=False)

    def forward(self, views: dict[str, Rows]) -> Tensor:
        source, target = (normalize(views[name].features) for name in ("source", "target"))
        indices, logits = views["target"].indices, self.classifier(target) / TEMPERATURE
        # The batch's own columns are masked, so its rows can be written first.
        self.bank[indices] = target.detach()
        to_bank = (target @ self.bank.T).index_fill(1, indices, -1)
        to_batch = (target @ target.T).fill_diagonal_(-1)
        choices = torch.hstack([logits, to_bank / TEMPERATURE, to_batch / TEMPERATURE])
        distance = (entropy(logits, 1e-5) - math.log(self.sizes.classes) / 2).abs()
        unlabelled = entropy(choices, 1e-5).mean() - distance.clamp(min=0.5).mean()
        labels = views["source"].labels
        return cross_entropy(self.classifier(source) / TEMPERATURE, labels) + 0.05 * unlabelled
