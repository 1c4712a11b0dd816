"""From a JAX function of one item to an ONNX graph, through jax2onnx."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

OPSET = 21
_UNCHANGED = ("optimization_barrier", "stop_gradient", "sharding_constraint", "copy", "copy_p")
_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call")

_NEWER: dict[str, Callable[..., list[Any]]] = {
    "stack": lambda *x, axis: [lax.concatenate([lax.expand_dims(y, [axis]) for y in x], axis)],
    "unstack": lambda x, axis: [lax.index_in_dim(x, n, axis, False) for n in range(x.shape[axis])],
}
"""The primitives that are newer than jax2onnx, in terms of older ones."""


def convert(function: Callable[..., Any], inputs: Sequence[jax.ShapeDtypeStruct]) -> Any:
    """The function's `onnx.ModelProto`.

    While it traces, jax2onnx replaces much of Flax and `jax.numpy` with versions of its own, which
    take fewer forms of call. So the function is traced first, and jax2onnx sees only primitives.
    """
    traced = jax.make_jaxpr(function)(*inputs)
    with _quietly():
        import jax2onnx

        model: Any = jax2onnx.to_onnx(
            lambda *x: tuple(_replay(traced, x)), list(inputs), opset=OPSET
        )
    # ONNX Runtime would warn of each unused constant, and of each shape that is noted wrongly.
    used, constants = set(_names(model.graph)), model.graph.initializer
    for place in reversed(range(len(constants))):
        if constants[place].name not in used:
            del constants[place]
    model.graph.ClearField("value_info")
    return model


def _names(graph: Any) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            yield from _names(attribute.g)


def _replay(traced: Any, arguments: Sequence[Any]) -> list[Any]:
    """Applies the primitives that the results need, without nested calls and compiler hints."""
    jaxpr = getattr(traced, "jaxpr", traced)
    values = dict(zip(jaxpr.constvars, getattr(traced, "consts", ()), strict=True))
    values |= zip(jaxpr.invars, arguments, strict=True)

    def read(variables: Sequence[Any]) -> list[Any]:
        return [
            np.asarray(x.val, getattr(x.aval, "dtype", None))
            if isinstance(x, Literal)
            else values[x]
            for x in variables
        ]

    needed, equations = {id(x) for x in jaxpr.outvars}, []
    for equation in reversed(jaxpr.eqns):
        if any(id(x) in needed for x in equation.outvars):
            needed |= {id(x) for x in equation.invars}
            equations.append(equation)
    for equation in reversed(equations):
        primitive, settings, results = equation.primitive, equation.params, read(equation.invars)
        if primitive.name in _CALLS:
            results = _replay(settings.get("jaxpr") or settings["call_jaxpr"], results)
        elif primitive.name in _NEWER:
            results = _NEWER[primitive.name](*results, **settings)
        elif primitive.name not in _UNCHANGED:
            found = primitive.bind(*results, **settings)
            results = found if primitive.multiple_results else [found]
        values |= zip(equation.outvars, results, strict=True)
    return read(jaxpr.outvars)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """jax2onnx logs a traceback for each of its plug-ins for libraries that do not import."""
    loggers = [logging.getLogger(name) for name in ("jax2onnx", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
