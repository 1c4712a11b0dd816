"""The stored format's version, and how the files of earlier versions become current ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unida_jax.config import FIELDS

FORMAT_VERSION = 2


def upgrade_description(content: Mapping[str, Any]) -> Mapping[str, Any]:
    """The content of config.json in the current format."""
    facts = content["run"]
    if facts["format_version"] > 1:
        return content
    # Format 1 holds what the user asked for, but not what the recipe would have given.
    usual = {name: value for name, (_, value) in FIELDS.items()} | {"image_size": 224}
    departures = [n for n, x in facts["requested"].items() if x not in (None, usual.get(n))]
    # The adapter took SGD, and every method its own threshold.
    content = {"adapter_optimizer": "adam", "threshold_rule": "own", **content}
    if content["frozen"] and content["steps"]:
        content = {**content, "adapter_optimizer": "sgd"}
        departures.append("adapter_optimizer")
    if content["horizon"] != max(1, content["steps"]):
        departures += ["steps", "horizon"]
    if _is_cluster_matching(content["method"]):
        content = {
            **content,
            "options": content["options"] | {"calibrated": False, "sample_source": False},
        }
        departures.append("options.calibrated")
    addons = content["method"].split("+")[1:]
    if "ssl" in addons:
        options = {"loss": "simsiam", "head_rate": 0.0}
        content = {**content, "options": content["options"] | options}
        departures.append("options.head_rate")
    if {"ssl", "uniformity"} & {*addons}:
        content = {**content, "options": content["options"] | {"track_views": True}}
        departures.append("options.track_views")
    added = {"departures": departures, "width": facts["setting"]["width"], "code": None}
    added["levels"] = {"integers": (0, 2**16 - 1)}
    return {"path_column": None, "label_column": None, **content, "run": facts | added}


def upgrade_rule(method: str, rule: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's rule in the current format."""
    if not rule or not _is_cluster_matching(method) or "owners" in rule:
        return rule
    # In format 1 each class was one kind, and nothing was known of the source's own confusions.
    count = len(rule["classes"])
    return rule | {"owners": np.arange(count), "confusions": np.full(count, -1)}


def _is_cluster_matching(method: str) -> bool:
    return method.split("+")[0] == "cluster_matching"
