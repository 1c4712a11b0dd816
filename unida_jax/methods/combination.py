"""A method joined with its add-ons: all that the trainer needs to know of what it trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from unida_jax.errors import UserError
from unida_jax.methods import registry, schedules
from unida_jax.methods.base import (
    BACKBONE,
    AddOn,
    Component,
    Method,
    Phase,
    Problem,
    Recipe,
    Setting,
    Terms,
)
from unida_jax.methods.context import Arrays, Head, Step

C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Combination:
    """The method decides alone; add-ons only add terms, so predicting never needs them."""

    method: Method
    addons: Sequence[AddOn] = ()

    @property
    def components(self) -> list[Component]:
        """The method, then its add-ons."""
        return [self.method, *self.addons]

    def weights(self) -> dict[str, float]:
        """Every term's default weight."""
        return _merge("loss term", [part.weights() for part in self.components])

    def heads(self) -> dict[str, Head]:
        """Every trainable module but the backbone."""
        return _merge("head", [part.heads() for part in self.components])

    def memory(self) -> Arrays:
        """The initial carried state."""
        return _merge("memory entry", [part.memory() for part in self.components])

    def needs_oracle(self) -> bool:
        """Whether training reads target labels."""
        return any(part.needs_oracle() for part in self.components)

    @cached_property
    def phases(self) -> dict[str, Phase]:
        """The method's phases, with the add-ons in each one that trains the backbone."""
        phases = self.method.phases()
        if self.addons and not phases:
            idle = Phase({}, lambda step: {}, {BACKBONE: schedules.sgd}, self.method.schedule)
            phases = {"main": idle}
        return {
            name: self._join(phase) if BACKBONE in phase.optimizers else phase
            for name, phase in phases.items()
        }

    def _join(self, phase: Phase) -> Phase:
        views, optimizers = dict(phase.views), dict(phase.optimizers)
        for extra in self.addons:
            views |= {name: view for name, view in extra.views().items() if name not in views}
            optimizers = extra.optimizers() | optimizers

        def objective(step: Step) -> Terms:
            terms = [phase.objective(step), *(extra.objective(step) for extra in self.addons)]
            return _merge("loss term", terms)

        return replace(phase, views=views, objective=objective, optimizers=optimizers)


def recipe(name: str, problem: Problem) -> Recipe:
    """The method's recipe, with a value for every option of the method and its add-ons."""
    method, addons = registry.lookup(name)
    options: dict[str, Any] = {}
    for part in [*addons, method]:
        options |= registry.option_defaults(part) | dict(part.recipe(problem).options)
    own = method.recipe(problem)
    # A method without gradient steps still needs some for its add-ons.
    return replace(own, steps=own.steps or (problem.steps() if addons else 0), options=options)


def combine(name: str, setting: Setting, options: Mapping[str, Any]) -> Combination:
    """Builds the method and add-ons of a name such as "uan+ssl"."""
    method, addons = registry.lookup(name)
    return Combination(
        build(method, setting, options), [build(extra, setting, options) for extra in addons]
    )


def build(component: type[C], setting: Setting, options: Mapping[str, Any]) -> C:
    """One component, with those of `options` that are its own."""
    own = registry.option_defaults(component)
    return component(setting, **{name: value for name, value in options.items() if name in own})


def _merge(kind: str, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for part in parts:
        if shared := sorted(merged.keys() & part.keys()):
            raise UserError(
                f"The {kind} {shared[0]!r} occurs twice in this method and its add-ons. "
                "Drop the add-on that repeats it, or rename it."
            )
        merged |= part
    return merged
