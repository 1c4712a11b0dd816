"""Carries a plan out: fills the caches, restores a checkpoint, and trains."""

import dataclasses
import logging
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from unida_jax.data.domain import Domain
from unida_jax.data.ordering import in_content_order
from unida_jax.data.sampling import corrupt_labels
from unida_jax.data.task import Task
from unida_jax.data.views import DomainName
from unida_jax.errors import UserError
from unida_jax.methods.context import ORACLE, Arrays
from unida_jax.platform import hosts
from unida_jax.runs import checkpoints
from unida_jax.runs.assembly import build_model
from unida_jax.runs.history import History
from unida_jax.runs.planning import RunPlan
from unida_jax.runs.run import Run
from unida_jax.runs.writer import RunWriter
from unida_jax.training.batches import Batches
from unida_jax.training.devices import Devices
from unida_jax.training.loaders import ImageLoader, Loader, TableLoader
from unida_jax.training.loop import Loop, Pipeline, Timetable
from unida_jax.training.monitor import Monitor
from unida_jax.training.programs import Programs
from unida_jax.training.standardiser import fit_standardiser
from unida_jax.training.state import TrainState, initial_state

logger = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """A trained run, with its data still at hand."""

    run: Run
    task: Task
    """In input order, with only the source items that the run used."""
    loader: Loader

    def embed(
        self, domain: DomainName, indices: Int[np.ndarray, " n"] | None = None
    ) -> Float[np.ndarray, "n dim"]:
        """The features of a domain's items, or of some, by their place in `task`."""
        places = np.argsort(getattr(self.task, domain).content_order)
        places = places if indices is None else places[indices]
        return self.loader.features(self.run.model, domain, None, places)


def with_enough_source(plan: RunPlan) -> RunPlan:
    """The plan without the source images that its method can do without."""
    config, data, method = plan.description.config, plan.data, plan.objective.combination.method
    if not (config.frozen and plan.backbone) or config.steps or config.label_noise:
        return plan
    model, source = (
        build_model(plan.description, method, {}, plan.backbone.variables),
        data.ordered.source,
    )
    rows = method.source_rows(
        lambda x: model.fixed_features(source.select(x)), data.ordered.source_labels
    )
    if len(rows) == len(source):
        return plan
    logger.info(
        "A sample of %s of the source's %s images is enough.", f"{len(rows):,}", f"{len(source):,}"
    )
    task, kept = data.task, np.sort(data.task.source.content_order[rows])
    task = dataclasses.replace(
        task, source=task.source.select(kept), source_labels=task.source_labels[kept]
    )
    return dataclasses.replace(plan, data=data._replace(task=task, ordered=in_content_order(task)))


def prepare(plan: RunPlan, stored: Arrays | None = None) -> tuple[Pipeline, TrainState]:
    """Fills the caches, and returns the steps' parts and the state before step 0.

    `stored` is the item "model" of the checkpoint that the run carries on from.
    """
    config, task, objective = plan.description.config, plan.data.ordered, plan.objective
    method, phases = objective.combination.method, objective.combination.phases
    variables = plan.backbone.variables if plan.backbone else None
    state = initial_state(objective, None if config.frozen else variables, config.seed)
    if plan.description.oracle:
        state.memory[ORACLE] = Monitor(task).oracle()

    model = build_model(plan.description, method, stored or {}, variables)
    labels = corrupt_labels(task.source_labels, len(task.classes), config.label_noise, config.seed)
    devices = Devices.of(jax.devices())
    domains: dict[DomainName, Domain] = {"source": task.source, "target": task.target}
    loader: Loader
    if config.frozen:
        has_words = bool(model.frozen_backbone and model.frozen_backbone.has_words)
        standardiser = model.standardiser or fit_standardiser(
            model.fixed_features(task.source), keep_origin=has_words
        )
        model = dataclasses.replace(model, standardiser=standardiser)
        loader = TableLoader(phases, domains, labels, devices, model.fixed_features)
    else:
        assert model.extractor
        loader = ImageLoader(domains, labels, devices, model.extractor.side)
    programs = Programs(objective, None if config.frozen else model.extractor, devices)
    return Pipeline(
        model, labels, Batches(method, phases, labels), loader, programs, devices
    ), state


def fit(plan: RunPlan, writer: RunWriter | None = None, resume: bool = False) -> Fitted:
    """Trains, or carries on training. The caller holds the folder and `devices.numerics`."""
    config, task = plan.description.config, plan.data.ordered
    where = f"{jax.device_count()} × {jax.default_backend().upper()}"
    logger.info(
        "%s: %d source items in %d classes, %d target items%s.",
        *(config.method, len(task.source), len(task.classes), len(task.target)),
        f", {config.steps} steps on {where}" if config.steps else "",
    )
    saved = checkpoints.load(writer.folder, training=True) if writer and resume else None
    if writer and saved and saved.step > config.steps:
        raise UserError(
            f"{writer.folder.path} has already taken {saved.step} steps. Set steps to at least "
            "that, or choose another workdir."
        )
    plan = with_enough_source(plan)
    pipeline, state = prepare(plan, saved.model if saved else None)
    is_trained, start = bool(saved and saved.step == config.steps), 0
    if is_trained:
        start = config.steps
    elif saved and saved.training:
        state, start = checkpoints.restore_state(state, saved), saved.step
        logger.info("Resuming after step %d, with a horizon of %d.", start, config.horizon)
    elif saved:
        logger.info("A sweep's frozen run keeps no optimisers, so it takes its steps again.")
    if writer:
        writer.begin(plan, state, saved.step if saved else -1)
        # A checkpoint of format 1 holds its own.
        if not (is_trained and saved and "frozen_backbone" in saved.model):
            writer.keep_weights(plan)

    rows = writer.folder.history(start) if writer and saved else []
    model, progress = pipeline.model, config.progress and hosts.is_first()
    with History(writer, rows, range(start, config.steps), progress) as history:
        if not is_trained:
            times = Timetable(config.steps, config.eval_every, config.checkpoint_every)
            loop = Loop(
                pipeline, times, Monitor(task), history.add, writer.save if writer else None
            )
            model = loop.run(state)
    workdir = writer.folder.path if writer else None
    run = Run(plan.description, model, config.steps, workdir, rows=history.rows)
    return Fitted(run, plan.data.task, pipeline.loader)
