"""What the user asks for: a config, checked as far as it can be without data or weights."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unida_jax.config import FIELDS, ConfigLike, Fields, Value, chosen_fields, get_config
from unida_jax.data.benchmarks.catalogue import get_benchmark
from unida_jax.data.splits import Split
from unida_jax.data.task import TaskSpec
from unida_jax.errors import UserError, check_choice
from unida_jax.methods import registry
from unida_jax.models.backbones import BACKBONES, check_backbone
from unida_jax.models.precision import PRECISIONS
from unida_jax.platform import folders
from unida_jax.runs.description import LOCATIONS, ResolvedConfig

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
_BELONGS_TO = {
    "source_root": "source",
    "target_root": "target",
    "pretrained": "backbone",
    "weights": "method",
    "options": "method",
}
"""A recorded value means nothing once the field that it belongs to has changed."""


@dataclass(frozen=True)
class Request:
    """A run before it is resolved. A field's value is the first that these three give.

    Attributes:
        chosen: What the user has set.
        recorded: The values of the stored run that this one carries on.
        defaults: The config's own. Where they are None too, the recipe decides.
    """

    chosen: Fields
    recorded: Fields
    defaults: Fields

    @classmethod
    def of(cls, config: ConfigLike | None, **overrides: Any) -> "Request":
        """Refuses all that can be refused at once."""
        complete = get_config(config, **overrides)
        chosen: dict[str, Any] = chosen_fields(complete)
        defaults = {
            n: x if n in chosen or complete[n] is None else complete[n]
            for n, (_, x) in FIELDS.items()
        }
        if "method" in chosen:
            # "uan ssl" is what a URL or a careless shell makes of "uan+ssl".
            chosen["method"] = "+".join(chosen["method"].lower().replace("+", " ").split())
        if (backbone := chosen.get("backbone", "")).lower() in BACKBONES:
            chosen["backbone"] = backbone.lower()
        elif backbone and os.path.isdir(folder := Path(backbone).expanduser()):  # noqa: PTH112
            chosen["backbone"] = str(folder.absolute())
        if chosen.get("benchmark"):
            chosen["benchmark"] = get_benchmark(chosen["benchmark"]).name
        for name, (low, high) in LIMITS.items():
            if name in chosen and not low <= chosen[name] <= high:
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise UserError(f"The config field {name} must be {allowed}, not {chosen[name]}.")
        if "precision" in chosen:
            check_choice("precision", chosen["precision"], PRECISIONS)
        return cls(chosen, {}, defaults)

    def __getitem__(self, name: str) -> Any:
        return {**self.defaults, **self.recorded, **self.chosen}.get(name)

    def continuing(self, earlier: ResolvedConfig) -> "Request":
        """This request, in which each field left unset keeps a stored run's value."""
        recorded: dict[str, Value] = {}
        for name, value in earlier.fields.items():
            owner = _BELONGS_TO.get(name.partition(".")[0], name)
            if self.chosen.get(owner, earlier.fields.get(owner)) == earlier.fields.get(owner):
                recorded[name] = value
        recorded.pop("progress", None)
        if not Path(earlier.data_dir).is_dir():  # The run may come from another machine.
            recorded.pop("data_dir", None)
        return Request(self.chosen, recorded, self.defaults)

    def check(self) -> None:
        """Refuses a method, a backbone or a split that cannot work, before any data is read."""
        check_backbone(self["backbone"], self["pretrained"], self["image_size"])
        registry.lookup(self["method"])
        if self["benchmark"]:
            get_benchmark(self["benchmark"]).class_split(self.split)

    @property
    def split(self) -> Split:
        """The class counts."""
        return Split(**{name[6:]: self[name] for name in FIELDS if name.startswith("split.")})

    @property
    def data_dir(self) -> Path:
        """The folder of the benchmarks."""
        return folders.data_dir(self["data_dir"])

    @property
    def task_spec(self) -> TaskSpec:
        """Which data to read."""
        for name in ("source", "target"):
            if not self[name]:
                raise UserError(
                    f"The config names no {name}. Set it, as in --config.{name}=FOLDER."
                )
        fields: dict[str, Any] = {name: self[name] for name in ("benchmark", *LOCATIONS)}
        fields.update(data_dir=self.data_dir, split=self.split)
        return TaskSpec(**fields)
