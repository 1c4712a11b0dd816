"""From a user's config to a complete one: checked, and with the recipe's values filled in."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from unida_jax.config import convert, get_config
from unida_jax.data.benchmarks import get_benchmark
from unida_jax.data.splits import Split
from unida_jax.data.task import Task, load_task
from unida_jax.errors import UserError, check_choice
from unida_jax.folders import default_data_dir
from unida_jax.methods import combination, registry
from unida_jax.methods.base import Problem, Setting
from unida_jax.models.backbones import check_backbone
from unida_jax.models.precision import PRECISIONS, default_precision

logger = logging.getLogger(__name__)

IMAGE_SIZE = 224
LIMITS = {
    "steps": (0, 2**31 - 1),
    "horizon": (1, 2**31 - 1),
    "batch_size": (2, math.inf),
    "seed": (0, 2**32 - 1),
    "label_noise": (0, 1),
    "learning_rate": (0, math.inf),
    "backbone_rate": (0, math.inf),
    "weight_decay": (0, math.inf),
    "eval_every": (0, math.inf),
    "checkpoint_every": (0, math.inf),
}


def check(config: ConfigDict) -> ConfigDict:
    """A tidied copy. Refuses all that can be refused without data, weights or compilation."""
    config = get_config(config)
    # "uan ssl" is what a URL or a careless shell makes of "uan+ssl".
    config.method = "+".join(config.method.lower().replace("+", " ").split())
    config.backbone = config.backbone.lower()
    config.image_size = IMAGE_SIZE if config.image_size is None else config.image_size
    config.benchmark = get_benchmark(config.benchmark).name if config.benchmark else None
    for name, (low, high) in LIMITS.items():
        if config[name] is not None and not low <= config[name] <= high:
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise UserError(f"The config field {name} must be {allowed}, not {config[name]}.")
    check_backbone(config.backbone, config.pretrained, config.image_size)
    if config.precision is not None:
        check_choice("precision", config.precision, PRECISIONS)
    options = _options(config, combination.recipe(config.method, Problem()).options)
    _weights(config, combination.combine(config.method, Setting(), options).weights())
    return config


def read_task(config: ConfigDict) -> Task:
    """The data that a config names."""
    for name in ("source", "target"):
        if not config[name]:
            raise UserError(f"The config names no {name}. Set it, as in --config.{name}=FOLDER.")
    return load_task(
        benchmark=config.benchmark,
        source=config.source,
        target=config.target,
        data_dir=data_dir(config),
        split=Split(**config.split),
        source_root=config.source_root,
        target_root=config.target_root,
        skip_unreadable=config.skip_unreadable,
    )


def data_dir(config: ConfigDict) -> Path:
    """The folder of the benchmarks."""
    return Path(config.data_dir).expanduser() if config.data_dir else default_data_dir()


def resolve(config: ConfigDict, task: Task, earlier: Mapping[str, Any] | None) -> ConfigDict:
    """Fills every unset field. `earlier` is the resolved config of the run that this continues."""
    config = get_config(config)
    config.frozen = config.frozen or task.source.features is not None
    recipe = combination.recipe(config.method, problem(config, task))
    defaults = {
        "steps": recipe.steps,
        "batch_size": recipe.batch_size,
        "learning_rate": recipe.learning_rate,
        "weight_decay": recipe.weight_decay,
        "backbone_rate": 0.1,
        "precision": default_precision() if task.source.features is None else "float32",
        "checkpoint_every": 0 if config.frozen else 500,
    }
    defaults["horizon"] = max(1, recipe.steps if config.steps is None else config.steps)
    if earlier:
        defaults |= {name: earlier[name] for name in ("horizon", "precision")}
        defaults["steps"] = max(recipe.steps, earlier["steps"])
    config.update({name: value for name, value in defaults.items() if config[name] is None})
    # A target batch must not hold an image twice, or banks and neighbours become ambiguous.
    config.batch_size = min(config.batch_size, max(2, len(task.target)))

    options = _options(config, recipe.options, warn=True)
    joined = combination.combine(config.method, setting(config, task, Setting.width), options)
    if not joined.phases:
        config.steps, config.horizon = 0, 1
    weights = _weights(config, joined.weights(), warn=True)
    fields = config.to_dict() | {"options": options, "weights": weights}
    return get_config(fields | _locations(config))


def problem(config: ConfigDict, task: Task) -> Problem:
    """What recipes depend on."""
    sizes = len(task.classes), len(task.source), len(task.target)
    return Problem(*sizes, benchmark=task.benchmark, frozen=config.frozen)


def setting(config: ConfigDict, task: Task, width: int) -> Setting:
    """What methods are built from."""
    sizes = {name: config[name] for name in ("batch_size", "horizon", "seed")}
    return Setting(**vars(problem(config, task)), width=width, **sizes)


def _locations(config: ConfigDict) -> dict[str, str]:
    """Canonical domain names and absolute paths, which mean the same from any working folder."""
    benchmark = get_benchmark(config.benchmark) if config.benchmark else None
    found = {"data_dir": str(data_dir(config).resolve())}
    for name in ("source", "target", "source_root", "target_root"):
        if not config[name]:
            continue
        domain = benchmark and name in ("source", "target") and benchmark.find_domain(config[name])
        if domain:
            found[name] = domain
        elif (path := Path(config[name]).expanduser()).exists():
            found[name] = str(path.absolute())
    return found


def _options(config: ConfigDict, defaults: Mapping[str, Any], warn: bool = False) -> dict[str, Any]:
    components = (registry.METHODS | registry.ADDONS).values()
    elsewhere = {name for part in components for name in registry.option_defaults(part)}
    return _overlay(config, "options", defaults, elsewhere, warn)


def _weights(
    config: ConfigDict, defaults: Mapping[str, float], warn: bool = False
) -> dict[str, float]:
    components = (registry.METHODS | registry.ADDONS).values()
    elsewhere = {name for part in components for name in part(Setting()).weights()}
    floats = {name: float(value) for name, value in defaults.items()}
    return _overlay(config, "weights", floats, elsewhere, warn)


def _overlay(
    config: ConfigDict, section: str, defaults: Mapping[str, Any], elsewhere: set[str], warn: bool
) -> dict[str, Any]:
    """A name that only other methods have is dropped, so that one config serves a whole sweep."""
    values = dict(defaults)
    for name, value in config[section].items():
        if name in elsewhere and name not in defaults:
            if warn:
                logger.warning("%s has no %s.%s, so that is ignored.", config.method, section, name)
            continue
        check_choice(f"name in {config.method}'s {section}:", name, defaults)
        if value is not None:
            kind = type(value if defaults[name] is None else defaults[name])
            values[name] = convert(f"{section}.{name}", value, kind)
    return values
