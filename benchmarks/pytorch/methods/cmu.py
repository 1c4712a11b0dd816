"""CMU, for cached features only: its members' augmentations are not written here."""

import collections
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.pytorch.methods.adversarial import BOTTLENECK, ReverseGradient, domain_loss
from benchmarks.pytorch.methods.base import (
    Method,
    Rows,
    Sizes,
    TargetFeatures,
    View,
    entropy,
    min_max,
    mlp,
)

MEMBERS = {f"member_{i}": View("source", "square", stream=i) for i in range(1, 6)}


class CMU(Method):
    weight_decay = 1e-3

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.bottleneck = mlp(sizes.width, [BOTTLENECK], None, norm=True)
        self.classifier = nn.Linear(BOTTLENECK, sizes.classes)
        self.discriminator = mlp(BOTTLENECK, [sizes.discriminator_width] * 2, 1, norm=True)
        self.members = [nn.Linear(BOTTLENECK, sizes.classes) for _ in MEMBERS]
        for name, member in zip(MEMBERS, self.members, strict=True):
            self.add_module(name, member)
        self.class_weights = nn.Buffer(torch.ones(sizes.classes), persistent=False)
        self.reversal = nn.Buffer(torch.zeros(()), persistent=False)
        self.main_views, self.phase = self.views, "pretrain"
        self.counts: collections.Counter[str] = collections.Counter()

    def groups(self) -> list[dict[str, Any]]:
        # Fused SGD needs all of a group's parameters to get their first gradient together.
        parts = [self.bottleneck], [self.classifier, self.discriminator], self.members
        return [{"params": list(nn.ModuleList(x).parameters()), "share": 1.0} for x in parts]

    def begin(self, step: int, target: TargetFeatures) -> float:
        stage = step * 32 // self.sizes.horizon
        phase = "pretrain" if stage < 2 else "ensemble" if stage % 3 == 2 else "main"
        if phase != self.phase:
            if phase == "main":
                self.weigh_classes(target())
            self.train(phase == "main")
        self.phase, self.trains_backbone = phase, phase != "ensemble"
        self.views = self.main_views if phase == "main" else MEMBERS
        progress = self.counts[phase] / (0.625 * self.sizes.horizon)
        self.counts[phase] += 1
        self.reversal.fill_(math.tanh(5 * progress))
        return 1 if phase == "pretrain" else (1 + 10 * progress) ** -0.75

    @torch.no_grad()
    def measures(self, embeddings: Tensor) -> Tensor:
        """Certainty, agreement and confidence [batch, 3], whose mean is the familiarity."""
        logits = torch.stack([member(embeddings) for member in self.members])
        certainty = 1 - entropy(logits).mean(0) / math.log(self.sizes.classes)
        shares = logits.softmax(2)
        return torch.stack([certainty, 1 - shares.std(0).mean(1), shares.amax(2).mean(0)], 1)

    @torch.no_grad()
    def weigh_classes(self, target: Tensor) -> None:
        embeddings = self.eval().bottleneck(target)
        familiar = min_max(self.measures(embeddings)).mean(1) >= 0.5
        self.class_weights.copy_(min_max(self.classifier(embeddings[familiar]).softmax(1).sum(0)))

    def forward(self, views: dict[str, Rows]) -> Tensor:
        with torch.set_grad_enabled(self.trains_backbone):
            embeddings = [self.bottleneck(views[name].features) for name in self.views]
        labels = [views[name].labels for name in self.views]
        if self.phase != "main":
            cases = zip(self.members, embeddings, labels, strict=True)
            return torch.stack([cross_entropy(member(x), y) for member, x, y in cases]).sum()
        both = ReverseGradient.apply(torch.cat(embeddings), self.reversal)
        source, target = self.discriminator(both)[:, 0].chunk(2)
        weights = self.class_weights[labels[0]], self.measures(embeddings[1]).mean(1)
        adversarial = domain_loss(source, target, weights) / 2
        return cross_entropy(self.classifier(embeddings[0]), labels[0]) + adversarial
