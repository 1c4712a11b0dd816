"""UniOT, with the settings for Office-31."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from benchmarks.job import UNIOT_OPTIONS
from benchmarks.pytorch.methods.base import Method, Rows, Sizes, TargetFeatures, mlp

EMBEDDING, TEMPERATURE = 256, 0.1


def cluster_targets(cosines: Tensor) -> Tensor:
    plan = (cosines.detach() / 0.05).exp()
    for _ in range(3):
        plan /= plan.sum(0)
        plan /= plan.sum(1, keepdim=True)
    return plan


def unbalanced_plan(cosines: Tensor, marginal: Tensor) -> Tensor:
    """The official solver's scaling in float64, with its stopping rule tested every tenth round."""
    kernel, marginal, power = (cosines.double() / 0.01).exp(), marginal.double(), 50 / 51
    rows, columns = (kernel.new_full((size,), 1 / size) for size in kernel.shape)
    for turn in range(1, 1001):
        before = rows, columns
        rows = (len(kernel) * (kernel @ columns)) ** -power
        columns = (marginal / (rows @ kernel)) ** power
        if turn % 10 == 0 and change(rows, before[0]) + change(columns, before[1]) < 2e-4:
            break
    plan = rows[:, None] * kernel * columns
    return (plan / plan.sum()).to(cosines.dtype)


def change(new: Tensor, old: Tensor) -> Tensor:
    return (new - old).abs().max() / torch.maximum(new, old).max().clamp(min=1)


def detect(cosines: Tensor, marginal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Which rows are selected, their labels, and each class's mass."""
    plan = unbalanced_plan(cosines, marginal)
    (peaks, labels), mass = plan.max(1), plan.sum(0)
    return (peaks > 1 / len(plan)) & (mass[labels] >= 1 / len(mass)), labels, mass


def draw(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,), device=rows.device)] if len(rows) else rows


class UniOT(Method):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.projector = mlp(sizes.width, [sizes.head_width], EMBEDDING)
        self.classes = nn.Linear(EMBEDDING, sizes.classes, bias=False)
        self.clusters = nn.Linear(EMBEDDING, UNIOT_OPTIONS["prototypes"], bias=False)
        self.unit_heads = [self.classes, self.clusters]
        length = UNIOT_OPTIONS["queue_size"] // sizes.batch_size * sizes.batch_size
        self.queue = nn.Buffer(normalize(torch.randn(length, EMBEDDING)), persistent=False)
        self.queue_indices = nn.Buffer(torch.arange(length) % sizes.target_size, persistent=False)
        self.marginal = nn.Buffer(torch.ones(sizes.classes) / sizes.classes, persistent=False)
        self.latest: tuple[Tensor, Tensor] | None = None

    @torch.no_grad()
    def begin(self, step: int, target: TargetFeatures) -> float:
        self.warm = step > 0.01 * self.sizes.horizon
        if self.latest:
            start = (step - 1) * self.sizes.batch_size % len(self.queue)
            oldest = slice(start, start + self.sizes.batch_size)
            self.queue[oldest], self.queue_indices[oldest] = self.latest
        elif self.sizes.frozen:  # Only the steps of fine-tuning are timed, so its queue is random.
            self.queue.copy_(normalize(self.projector(target()))[self.queue_indices])
        return super().begin(step, target)

    def forward(self, views: dict[str, Rows]) -> Tensor:
        source, target = (normalize(self.projector(views[name].features)) for name in self.views)
        self.latest = target.detach(), views["target"].indices
        loss = cross_entropy(self.classes(source) / TEMPERATURE, views["source"].labels)
        loss += 0.1 * self.discovery(target, views["target"].indices)
        if self.warm:
            selected, labels = self.detection(target)
            costs = cross_entropy(self.classes(target) / TEMPERATURE, labels, reduction="none")
            loss += 0.1 * (costs * selected).sum() / selected.sum().clamp(min=1)
        return loss

    def discovery(self, target: Tensor, indices: Tensor) -> Tensor:
        pool = torch.cat([self.queue, target])
        with torch.no_grad():
            stale = torch.isin(self.queue_indices, indices)
            cosines = target @ pool.T
            cosines[:, : len(stale)].masked_fill_(stale, -torch.inf)
            cosines[:, len(stale) :].fill_diagonal_(-torch.inf)
        context = draw(self.queue, self.clusters.out_features)
        cosines = self.clusters(torch.cat([target, pool[cosines.argmax(1)], context]))
        anchors, neighbours, *_ = (cosines / TEMPERATURE).split(len(target))
        own, neighbouring, *_ = cluster_targets(cosines).split(len(target))
        local = cross_entropy(anchors, neighbouring) + cross_entropy(neighbours, own)
        return (cross_entropy(anchors, own) + local / 2) / 2

    @torch.compiler.disable  # Its shapes and loops depend on the data.
    @torch.no_grad()
    def detection(self, target: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.cat([draw(self.queue, len(self.queue)), target])
        cosines = self.classes(rows)
        surplus = 2 * int((cosines.amax(1) > 0.7).sum()) - len(rows)
        if surplus < 0:
            fillers = draw(cosines[detect(cosines, self.marginal)[0]], -surplus)
        else:
            rows = draw(rows, surplus)
            farthest = self.classes.weight[self.classes(rows).argmin(1)]
            fillers = self.classes(normalize(rows + farthest))
        selected, labels, mass = detect(torch.cat([fillers, cosines]), self.marginal)
        self.marginal.lerp_(mass, 0.3)
        return selected[-len(target) :], labels[-len(target) :]
