"""Configs: their fields, finding one by name or path, and setting fields from text.

`docs/config.md` describes every field.
"""

import ast
import copy
import functools
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from unida_jax.errors import UserError, check_choice

OPEN_SECTIONS = ("weights", "options")
"""Sections whose keys depend on the method."""
ConfigLike: TypeAlias = ConfigDict | Mapping[str, Any] | str | Path


def default_config() -> ConfigDict:
    """Every field. One that is None takes the method's recipe, or a default for the machine."""
    split = ("common", "source_private", "target_private", "seed")
    config = ConfigDict(
        {
            "benchmark": placeholder(str),
            "data_dir": placeholder(str),
            "source": placeholder(str),
            "target": placeholder(str),
            "source_root": placeholder(str),
            "target_root": placeholder(str),
            "split": {name: placeholder(int) for name in split},
            "skip_unreadable": False,
            "label_noise": 0.0,
            "backbone": "resnet50",
            "pretrained": placeholder(str),
            "frozen": False,
            "image_size": placeholder(int),
            "flip": True,
            "precision": placeholder(str),
            "method": "uan+ssl",
            "weights": {},
            "options": {},
            "steps": placeholder(int),
            "horizon": placeholder(int),
            "batch_size": placeholder(int),
            "learning_rate": placeholder(float),
            "backbone_rate": placeholder(float),
            "weight_decay": placeholder(float),
            "seed": 0,
            "eval_every": 0,
            "checkpoint_every": placeholder(int),
            "progress": True,
        }
    ).lock()
    for section in OPEN_SECTIONS:
        config[section].unlock()
    return config


@functools.cache
def default_fields() -> dict[str, Any]:
    """`default_config` under dotted names. It is shared, so do not change it."""
    return flatten(default_config())


def benchmark_config(benchmark: str, split: str, method: str) -> ConfigDict:
    """A benchmark's first task under one of its named splits."""
    from unida_jax.data.benchmarks import get_benchmark

    facts = get_benchmark(benchmark)
    check_choice("split", split, facts.splits)
    config = default_config()
    config.benchmark, config.method = facts.name, method
    config.source, config.target = facts.tasks[0]
    counts = facts.splits[split].counts
    config.split.common, config.split.source_private, config.split.target_private = counts
    return config


def shipped_configs() -> dict[str, Path]:
    """The ready configs by name. A wheel holds them in the package, and a checkout beside it."""
    package = Path(__file__).parent
    files = sorted(package.glob("configs/*.py")) or sorted(package.parent.glob("configs/*.py"))
    return {file.stem: file for file in files}


def get_config(config: ConfigLike | None = None, **overrides: Any) -> ConfigDict:
    """A fresh, complete config from a shipped one's name, a file's path, or a mapping of fields."""
    if isinstance(config, str | Path):
        config = _run_file(config)
    result = default_config()
    for fields in (config or {}, overrides):
        for name, value in flatten(fields).items():
            set_field(result, name, value)
    return result


def flatten(fields: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    """The fields under dotted names, such as "split.common"."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, ConfigDict | Mapping):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[name] = copy.copy(value)
    return flat


def set_field(config: ConfigDict, name: str, value: Any) -> None:
    """Sets a field by its dotted name. Text, as from a command line, takes the field's type."""
    section, _, key = name.rpartition(".")
    if section in OPEN_SECTIONS:
        with config[section].ignore_type():
            config[section][key] = _literal(value)
        return
    defaults = default_fields()
    check_choice("config field", name, [*defaults, *(f"{s}.NAME" for s in OPEN_SECTIONS)])
    parent = config[section] if section else config
    kind = parent.get_type(key)
    if kind is str:
        parent[key] = defaults[name] if value is None else str(value)
        return
    value = _literal(value)
    parent[key] = defaults[name] if value is None else convert(name, value, kind)


def convert(name: str, value: Any, kind: type) -> Any:
    """`value` as a bool, int, float or str, if that loses nothing."""
    if isinstance(value, str) == (kind is str):
        try:
            if kind(value) == value:
                return kind(value)
        except (TypeError, ValueError, OverflowError):
            pass
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}.get(kind, "text")
    raise UserError(f"The config field {name} must be {wanted}, not {value!r}.")


def _literal(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    words = {"true": True, "false": False}
    try:
        return words.get(value.lower()) if value.lower() in words else ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return value


def _run_file(name: str | Path) -> ConfigDict:
    path, shipped = Path(name).expanduser(), shipped_configs()
    if not path.is_file():
        key = str(name).lower().removeprefix("configs/").removesuffix(".py")
        if key not in shipped:
            raise UserError(
                f"There is no config file {name}. Give a file's path, or one of: "
                f"{', '.join(shipped)}."
            )
        path = shipped[key]
    make = runpy.run_path(str(path)).get("get_config") if path.suffix == ".py" else None
    if make is None or make is get_config:
        raise UserError(f"{path} must be a Python file that defines get_config().")
    config = make()
    if not isinstance(config, ConfigDict | Mapping):
        raise UserError(f"get_config() in {path} must return the config.")
    return config
