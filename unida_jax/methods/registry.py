"""The names by which `config.method` finds methods and add-ons, the user's own among them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from jaxtyping import Array, Float

from unida_jax.data.views import View
from unida_jax.errors import UserError, check_choice
from unida_jax.methods.base import AddOn, Component, Method, Terms
from unida_jax.methods.cluster_matching import ClusterMatching
from unida_jax.methods.cmu import CMU
from unida_jax.methods.context import Step
from unida_jax.methods.dance import DANCE
from unida_jax.methods.mlnet import MLNet
from unida_jax.methods.noisy_pairs import NoisyPairs
from unida_jax.methods.nscl import NSCL
from unida_jax.methods.ovanet import OVANet
from unida_jax.methods.partial_alignment import PartialAlignment
from unida_jax.methods.scl import SCL
from unida_jax.methods.source_only import SourceOnly
from unida_jax.methods.ssl import SimSiam
from unida_jax.methods.uan import UAN
from unida_jax.methods.uniformity import Uniformity
from unida_jax.methods.uniot import UniOT

METHODS: dict[str, type[Method]] = {
    "source_only": SourceOnly,
    "uan": UAN,
    "partial_alignment": PartialAlignment,
    "cmu": CMU,
    "dance": DANCE,
    "ovanet": OVANet,
    "uniot": UniOT,
    "nscl": NSCL,
    "mlnet": MLNet,
    "cluster_matching": ClusterMatching,
}
ADDONS: dict[str, type[AddOn]] = {
    "ssl": SimSiam,
    "scl": SCL,
    "uniformity": Uniformity,
    "noisy_pairs": NoisyPairs,
}
BUILT_IN = frozenset(METHODS | ADDONS)

Registered = TypeVar("Registered", bound=type[Component])


def register(name: str) -> Callable[[Registered], Registered]:
    """A class decorator that names a `Method` or an `AddOn`. Its annotated fields become options.

    Registering a name again replaces it, as re-running a notebook's cell should.
    """
    if name in BUILT_IN or not name.isidentifier() or name != name.lower():
        raise UserError(f"Cannot register {name!r}: choose a new lower-case Python identifier.")

    def add(component: Registered) -> Registered:
        if "__dataclass_fields__" not in vars(component):
            dataclasses.dataclass(frozen=True)(component)
        table: dict[str, Any] = METHODS if issubclass(component, Method) else ADDONS
        table[name] = component
        return component

    return add


def addon(
    weight: float = 1.0, *, name: str | None = None, views: Mapping[str, View] | None = None
) -> Callable[[Callable[[Step], Float[Array, ""]]], type[AddOn]]:
    """Turns `loss(step) -> scalar` into an add-on, named, weighted and logged as the function is.

    The loss sees the views "source" and "target", or those in `views`.
    """

    def wrap(loss: Callable[[Step], Float[Array, ""]]) -> type[AddOn]:
        term = name or loss.__name__

        @register(term)
        class OneLoss(AddOn):
            __doc__ = loss.__doc__

            def weights(self) -> dict[str, float]:
                return {term: float(weight)}

            def views(self) -> dict[str, View]:
                return super().views() if views is None else dict(views)

            def objective(self, step: Step) -> Terms:
                return {term: loss(step)}

        return OneLoss

    return wrap


def lookup(name: str) -> tuple[type[Method], list[type[AddOn]]]:
    """The classes behind a name such as "uan+ssl"."""
    method, *addons = name.split("+")
    check_choice("method", method, METHODS)
    for extra in addons:
        check_choice("add-on", extra, ADDONS)
    return METHODS[method], [ADDONS[extra] for extra in addons]


def option_defaults(component: type[Component]) -> dict[str, Any]:
    """A component's options, with the values that they have before any recipe."""
    return {f.name: f.default for f in dataclasses.fields(component) if f.name != "setting"}
