"""The options of a method and its add-ons, under the names that `config.options` knows them by."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from unida_jax.methods.interface.base import Component, Problem


@dataclass(frozen=True)
class Option:
    """One annotated field of one component.

    Attributes:
        key: Its name in the config: the field's, or `long_key` if an earlier component has that.
        owner: The component's registered name.
    """

    key: str
    owner: str
    field: str
    default: Any

    @property
    def long_key(self) -> str:
        """A name that means this option whatever the component is joined with."""
        return f"{self.owner}_{self.field}"


def declared(component: type[Component]) -> dict[str, Any]:
    """A component's options, with the values that they have before any recipe."""
    found = {}
    for field in dataclasses.fields(component):
        value = field.default_factory() if callable(field.default_factory) else field.default
        is_real = field.type in (float, "float") and type(value) is int
        found[field.name] = float(value) if is_real else value  # type: ignore[arg-type]
    return {name: value for name, value in found.items() if name != "setting"}


def list_options(
    components: Sequence[tuple[str, type[Component]]], problem: Problem | None = None
) -> list[Option]:
    """The options of named components, the method first, with their defaults for a problem."""
    options: dict[str, Option] = {}
    for owner, component in components:
        recipe = component.recipe(problem).options if problem else {}
        for field, value in declared(component).items():
            key = f"{owner}_{field}" if field in options else field
            options[key] = Option(key, owner, field, recipe.get(field, value))
    return list(options.values())
