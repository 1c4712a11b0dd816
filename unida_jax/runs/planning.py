"""From a request to a plan: the data, the weights, the method and the run's description."""

import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import NamedTuple

import unida_jax
from unida_jax.data.names import some
from unida_jax.data.ordering import in_content_order
from unida_jax.data.task import Task, TaskSpec
from unida_jax.errors import UserError
from unida_jax.hashing import json_digest
from unida_jax.methods import registry
from unida_jax.models.backbones import Backbone, is_random, load_backbone
from unida_jax.models.text import TOWERS
from unida_jax.runs import user_code
from unida_jax.runs.defaults import Resolution, resolve
from unida_jax.runs.description import (
    DISPLAY,
    LOCATIONS,
    DataContent,
    Pretrained,
    ResolvedConfig,
    RunDescription,
)
from unida_jax.runs.request import Request
from unida_jax.training.state import Objective
from unida_jax.training.vocabulary import as_words

logger = logging.getLogger(__name__)

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "ott-jax", "orbax-checkpoint", "numpy", "pillow")


class Data(NamedTuple):
    """A task in input order, the same as training sees it, and their hashes."""

    task: Task
    ordered: Task
    content: DataContent
    target_listing: str

    @classmethod
    def of(cls, task: Task) -> "Data":
        ordered = in_content_order(task)
        content = DataContent(
            source_size=len(task.source),
            source_content=ordered.source.fingerprint,
            source_labels=json_digest(ordered.source_labels.tolist())[:32],
            target_size=len(task.target),
            target_content=ordered.target.fingerprint,
        )
        labels = None if task.target_labels is None else task.target_labels.tolist()
        listed = [list(task.target.paths), task.target.fingerprint, task.skipped, labels]
        return cls(task, ordered, content, json_digest(listed)[:32])


@dataclass(frozen=True)
class RunPlan:
    """A resolved run, before anything is decoded or compiled.

    Attributes:
        code: The text of the user's own method and add-ons, by name.
        ignored: The chosen weights and options that only other methods have.
        remarks: What else the user should hear about how their config was read.
    """

    description: RunDescription
    data: Data
    backbone: Backbone | None
    objective: Objective
    code: Mapping[str, str]
    ignored: tuple[str, ...]
    remarks: tuple[str, ...]

    def warn(self) -> None:
        """Logs `ignored` and `remarks`."""
        for name in self.ignored:
            logger.warning(
                "%s has no %s, so that is ignored.", self.description.config.method, name
            )
        for remark in self.remarks:
            logger.warning("%s", remark)


class Planner:
    """Plans runs. Those of one planner share each task and each backbone, which it reads once."""

    def __init__(self) -> None:
        self._data = functools.cache(_read_data)
        self._backbone = functools.cache(load_backbone)

    def inputs(self, request: Request, task: Task | None = None) -> tuple[Data, Backbone | None]:
        """The data and the weights. A `task` in memory replaces the one that the request names."""
        data = Data.of(task) if task else self._data(request.task_spec)
        if data.task.source.features is not None:
            return data, None
        source = request["backbone"], request["pretrained"]
        return data, self._backbone(*source, request["seed"] if is_random(*source) else 0)

    def plan(self, request: Request, task: Task | None = None) -> RunPlan:
        """Resolves a request, and builds its method."""
        request.check()
        data, backbone = self.inputs(request, task)
        features = data.task.source.features
        width = backbone.width if backbone else features.shape[1]  # type: ignore[union-attr]
        resolution = resolve(request, data.task, width)
        config, combination = resolution.config, resolution.combination
        if combination.method.needs_words:
            _check_words(config, backbone, data.task.classes)
        code = {
            name: user_code.inspect_component(component)
            for name, component in registry.lookup(config.method)
            if name not in registry.BUILT_IN
        }
        description = RunDescription(
            config=config,
            departures=tuple(
                name
                for name, value in config.fields.items()
                if value != resolution.defaults[name] and name not in (*LOCATIONS, *DISPLAY)
            ),
            classes=data.task.classes,
            split=data.task.split,
            data=data.content,
            target_listing=data.target_listing,
            width=width,
            oracle=combination.needs_oracle(),
            architecture=backbone.architecture if backbone else None,
            pretrained=Pretrained(**backbone.origin) if backbone else None,
            code={name: own.digest for name, own in code.items()},
            levels=data.task.target.levels,
            notes=data.task.notes,
            versions=_versions(),
        )
        rates = config.learning_rate, config.backbone_rate, config.weight_decay
        return RunPlan(
            description=description,
            data=data,
            backbone=backbone,
            objective=Objective(combination, config.weights, *rates),
            code={name: own.text for name, own in code.items()},
            ignored=resolution.ignored,
            remarks=_remarks(request, resolution, description),
        )


def _read_data(spec: TaskSpec) -> Data:
    return Data.of(spec.load())


def _check_words(config: ResolvedConfig, backbone: Backbone | None, classes: Sequence[str]) -> None:
    if not (backbone and backbone.origin["digest"] in TOWERS and config.frozen) or config.steps:
        names = " or ".join(tower.backbone for tower in TOWERS.values())
        raise UserError(
            f"{config.method} compares images with texts, and takes no training steps. Give it "
            f"images, no add-on, frozen=True and backbone={names} with its own weights."
        )
    if codes := [name for name in classes if not as_words(name)]:
        raise UserError(
            f"{config.method} needs class names that are words, unlike {some(codes)}. Rename the "
            "classes, or choose another method."
        )


def _remarks(request: Request, resolution: Resolution, run: RunDescription) -> tuple[str, ...]:
    remarks = [
        f"options.{x.field} does not reach {x.owner}, whose own is options.{x.key}."
        for x in resolution.shared
    ]
    kept = [
        f"{name}={run.config.fields[name]}"
        for name in run.departures
        if name in request.recorded.keys() - request.chosen.keys()
        and name in (*run.settings, "seed")
        and name not in ("horizon", "frozen")
    ]
    if kept:
        remarks.append(f"Keeping this run's {', '.join(kept)}, which the config leaves unset.")
    return tuple(remarks)


@functools.cache
def _versions() -> Mapping[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"unida_jax": unida_jax.__version__, **libraries}
