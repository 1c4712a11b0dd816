"""One path for every run: config → data → backbone → method → trained model."""

import contextlib
import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import jax
import numpy as np
from clu import parameter_overview
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from unida_jax import files
from unida_jax.data.sampling import corrupt_labels
from unida_jax.data.task import Task
from unida_jax.data.views import DomainName
from unida_jax.errors import UserError
from unida_jax.methods import combination
from unida_jax.methods.context import ORACLE
from unida_jax.models.backbones import Backbone, load_backbone
from unida_jax.training import checkpoints, devices, hosts, resolution, run_folder
from unida_jax.training.feature_cache import fit_standardiser
from unida_jax.training.feeds import Feed, ImageFeed, TableFeed
from unida_jax.training.history import History, read_history
from unida_jax.training.loop import Loop
from unida_jax.training.monitor import Monitor
from unida_jax.training.ordering import in_content_order
from unida_jax.training.run import Run, build_model
from unida_jax.training.state import Objective, TrainState, initial_state

logger = logging.getLogger(__name__)


class Embed(Protocol):
    """The trained model's features of a domain's items, or of some, by their place in the input."""

    def __call__(
        self, domain: DomainName, indices: Int[np.ndarray, " n"] | None = None
    ) -> Float[np.ndarray, "n dim"]: ...


@dataclass
class Plan:
    """A resolved run, before anything is decoded or compiled."""

    config: ConfigDict
    task: Task
    """In input order."""
    ordered: Task
    """As training sees it."""
    backbone: Backbone | None
    objective: Objective
    description: run_folder.Description


def make_plan(
    config: ConfigDict, task: Task, earlier: run_folder.Description | None = None
) -> Plan:
    """Resolves a checked config against its data, and reads the pretrained weights."""
    requested, ordered = config, in_content_order(task)
    config = resolution.resolve(requested, task, earlier)
    if task.source.features is None:
        backbone = load_backbone(config.backbone, config.pretrained, config.seed)
        width = backbone.width
    else:
        backbone, width = None, task.source.features.shape[1]
    setting = resolution.setting(config, task, width)
    joined = combination.combine(config.method, setting, config.options)
    rates = config.learning_rate, config.backbone_rate, config.weight_decay
    objective = Objective(joined, config.weights.to_dict(), *rates)
    description = run_folder.describe(config, requested, task, ordered, joined, backbone)
    return Plan(config, task, ordered, backbone, objective, description)


def prepare(plan: Plan) -> tuple[Feed, TrainState]:
    """Fills the caches, and returns the feed and the state before step 0."""
    config, task, backbone = plan.config, plan.ordered, plan.backbone
    devices.cache_compilations()
    variables = backbone.variables if backbone else {}
    state = initial_state(plan.objective, None if config.frozen else variables, config.seed)
    if plan.objective.combination.needs_oracle():
        state.memory[ORACLE] = Monitor(task).oracle()

    model = build_model(plan.description, {"frozen_backbone": variables})
    if config.frozen:
        standardiser = fit_standardiser(model.fixed_features(task.source))
        model = dataclasses.replace(model, standardiser=standardiser)
    labels = corrupt_labels(task.source_labels, len(task.classes), config.label_noise, config.seed)
    domains = {"source": task.source, "target": task.target}
    mesh = devices.Devices.of(jax.devices())
    feed = TableFeed if config.frozen else ImageFeed
    return feed(plan.objective, model, domains, labels, mesh), state


def fit(plan: Plan, folder: Path | None, resume: bool = False) -> tuple[Run, Embed]:
    """Trains, or carries on training. The caller holds the folder and `devices.numerics`."""
    config, task = plan.config, plan.ordered
    where = f"{jax.device_count()} × {jax.default_backend().upper()}"
    logger.info(
        "%s: %d source items in %d classes, %d target items%s.",
        *(config.method, len(task.source), len(task.classes), len(task.target)),
        f", {config.steps} steps on {where}" if config.steps else "",
    )
    feed, state = prepare(plan)
    saved = folder / run_folder.CHECKPOINTS if folder else None
    if saved and resume:
        step, items = checkpoints.load(saved, ["model", "training"])
        if step > config.steps:
            raise UserError(
                f"{folder} has already taken {step} steps. Set steps to at least that, or choose "
                "another workdir."
            )
        state = checkpoints.restore_state(state, items)
        logger.info("Resuming after step %d, with a horizon of %d.", step, config.horizon)
    run_folder.check_hosts_agree(plan.description, int(state.step))
    written = folder if hosts.is_first() else None
    if written:
        checkpoints.set_aside_after(written / run_folder.CHECKPOINTS, int(state.step))
        run_folder.begin(written, plan.description)
        overview = parameter_overview.get_parameter_overview(state.params, include_stats=False)
        files.write_text(written / "parameters.txt", overview + "\n")

    rows = read_history(folder, int(state.step)) if folder and resume else []
    history = History(
        written, rows, int(state.step), config.steps, config.progress and hosts.is_first()
    )
    with contextlib.closing(history):
        periods = config.eval_every, config.checkpoint_every
        model = Loop(feed, Monitor(task), history, config.steps, *periods, saved).run(state)

    def embed(domain: DomainName, indices: np.ndarray | None = None) -> np.ndarray:
        places = np.argsort(getattr(plan.task, domain).content_order)
        return feed.features(model, domain, None, places if indices is None else places[indices])

    return Run(plan.description, model, config.steps, folder, rows=history.rows), embed
