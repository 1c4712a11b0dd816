"""Universal domain adaptation in JAX: label each target image, or call it unknown."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.1"

# Loaded on first use, so that `unida --help` does not wait for JAX.
_HOMES = {
    "AddOn": "methods.base",
    "Decision": "methods.base",
    "Head": "methods.context",
    "Method": "methods.base",
    "Predictions": "evaluation.predictions",
    "Run": "training.run",
    "Step": "methods.context",
    "UniDAClassifier": "estimator",
    "UserError": "errors",
    "addon": "methods.registry",
    "get_config": "config",
    "load": "training.run",
    "register": "methods.registry",
    "study": "experiments.studies.runner",
    "sweep": "experiments.sweeps",
    "table": "reporting.tables",
    "train": "experiments.single",
}

if TYPE_CHECKING:
    from unida_jax.config import get_config
    from unida_jax.errors import UserError
    from unida_jax.estimator import UniDAClassifier
    from unida_jax.evaluation.predictions import Predictions
    from unida_jax.experiments.single import train
    from unida_jax.experiments.studies.runner import study
    from unida_jax.experiments.sweeps import sweep
    from unida_jax.methods.base import AddOn, Decision, Method
    from unida_jax.methods.context import Head, Step
    from unida_jax.methods.registry import addon, register
    from unida_jax.reporting.tables import table
    from unida_jax.training.run import Run, load

__all__ = [
    "AddOn",
    "Decision",
    "Head",
    "Method",
    "Predictions",
    "Run",
    "Step",
    "UniDAClassifier",
    "UserError",
    "addon",
    "get_config",
    "load",
    "losses",
    "register",
    "study",
    "sweep",
    "table",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "losses":
        return importlib.import_module("unida_jax.losses")
    if name not in _HOMES:
        raise AttributeError(f"module 'unida_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"unida_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
