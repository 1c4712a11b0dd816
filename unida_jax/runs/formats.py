"""The stored format's version, and how the files of earlier versions become current ones."""

from collections.abc import Mapping
from typing import Any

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
    if content["horizon"] != max(1, content["steps"]):
        departures += ["steps", "horizon"]
    added = {"departures": departures, "width": facts["setting"]["width"], "code": None}
    return {**content, "run": facts | added}
