"""Source-only training, and the two methods that add a discriminator to it."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid

from benchmarks.pytorch.methods.base import (
    Method,
    Rows,
    Sizes,
    TargetFeatures,
    entropy,
    min_max,
    mlp,
)

BOTTLENECK = 256


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, coefficient: Tensor) -> Tensor:
        context.save_for_backward(coefficient)
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return -context.saved_tensors[0] * gradients[0], None


def domain_loss(source: Tensor, target: Tensor, weights: Any = (1, 1)) -> Tensor:
    return -(weights[0] * logsigmoid(source)).mean() - (weights[1] * logsigmoid(-target)).mean()


class SourceOnly(Method):
    transform = "short_side"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.bottleneck = nn.Linear(sizes.width, BOTTLENECK)
        self.classifier = nn.Linear(BOTTLENECK, sizes.classes)
        if type(self) is SourceOnly:
            del self.views["target"]

    def forward(self, views: dict[str, Rows]) -> Tensor:
        features, _, labels = views["source"]
        return cross_entropy(self.classifier(self.bottleneck(features)), labels)


class PartialAlignment(SourceOnly):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.discriminator = mlp(BOTTLENECK, [sizes.discriminator_width] * 2, 1, dropout=0.5)
        self.reversal = nn.Buffer(torch.zeros(()), persistent=False)

    def begin(self, step: int, target: TargetFeatures) -> float:
        self.reversal.fill_(math.tanh(10 * step / self.sizes.horizon))
        return super().begin(step, target)

    def weigh(self, embeddings: list[Tensor], logits: list[Tensor]) -> tuple[list[Tensor], Any]:
        """The alignment weights of source and target, and any loss that they need."""
        source, target = (entropy(x.detach()) for x in logits)
        return [min_max(source), min_max(-target)], 0

    def forward(self, views: dict[str, Rows]) -> Tensor:
        embeddings = [self.bottleneck(views[name].features) for name in ("source", "target")]
        logits = [self.classifier(x) for x in embeddings]
        weights, own_loss = self.weigh(embeddings, logits)
        source, target = (
            self.discriminator(ReverseGradient.apply(x, self.reversal))[:, 0] for x in embeddings
        )
        adversarial = domain_loss(source, target, weights)
        return cross_entropy(logits[0], views["source"].labels) + 0.5 * adversarial + own_loss


class UAN(PartialAlignment):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.domain_similarity = mlp(BOTTLENECK, [sizes.discriminator_width] * 2, 1, dropout=0.5)

    def weigh(self, embeddings: list[Tensor], logits: list[Tensor]) -> tuple[list[Tensor], Any]:
        source, target = (self.domain_similarity(x.detach())[:, 0] for x in embeddings)
        with torch.no_grad():
            largest = math.log(self.sizes.classes)
            shares = (
                min_max(entropy(logits[0] / 10) / largest - source.sigmoid()),
                min_max(target.sigmoid() - entropy(logits[1]) / largest),
            )
        return [x / x.mean() for x in shares], domain_loss(source, target)
