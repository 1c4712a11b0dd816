"""A method joined with its add-ons: all that the trainer needs to know of what it trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from unida_jax.data.views import View
from unida_jax.errors import UserError
from unida_jax.methods.context import Arrays, Head, Step
from unida_jax.methods.interface import schedules
from unida_jax.methods.interface.base import BACKBONE, AddOn, Component, Method, Phase, Terms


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
        passes = [_add_views(views, extra) for extra in self.addons]
        for extra in self.addons:
            optimizers = extra.optimizers() | optimizers

        def objective(step: Step) -> Terms:
            terms = [phase.objective(step)]
            for extra, own in zip(self.addons, passes, strict=True):
                terms.append(extra.objective(step.for_addon(own)))
            return _merge("loss term", terms)

        return replace(phase, views=views, objective=objective, optimizers=optimizers)


def _add_views(views: dict[str, View], extra: AddOn) -> dict[str, str]:
    """Adds the passes that an add-on needs, and returns the pass behind each of its views.

    A view shares the pass of the same name only if that shows what it asks for.
    """
    passes = {}
    for name, view in extra.views().items():
        any_will_do = view.augmentation is AddOn.augmentation
        passes[name] = name
        while (taken := views.setdefault(passes[name], view)) != view:
            if any_will_do and taken.batch == view.batch:
                break
            passes[name] += "'"
    return passes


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
