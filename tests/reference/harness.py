"""Runs a method's own objective on a reference file's arrays."""

import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from unida_jax.methods.context import Heads, Step
from unida_jax.training.state import Objective
from unida_jax.training.step import weighted_sum


def load(name, prefix=""):
    """A file's arrays, with scalars as numbers. Keys are also there without `prefix`."""
    folder = Path(os.environ.get("UNIDA_REFERENCE_DIR") or Path(__file__).parent)
    with np.load(folder / f"{name}.npz") as file:
        arrays = {key: x.item() if x.ndim == 0 else x for key, x in file.items()}
    return arrays | {
        key.replace(prefix, "", 1): x
        for key, x in arrays.items()
        if key.startswith((prefix, f"d_{prefix}"))
    }


def assert_close(actual, expected, tolerance=1e-7, name=""):
    assert np.shape(actual) == np.shape(expected), name
    scale = np.abs(expected).max() or 1e-6
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=name)


def check(reference, function, *, looser=None):
    """Compares each output of `function(arrays)` that the file names, and its stored gradients."""
    stored = [tuple(key[2:].split("__")) for key in reference if key.startswith("d_")]
    inputs = {name: jnp.asarray(reference[name]) for _, name in stored if name in reference}
    read = set()

    class Arrays(dict):
        def __getitem__(self, name):
            read.add(name)
            return super().__getitem__(name)

    def outputs(inputs):
        return function(Arrays(reference | inputs))

    values = jax.jit(outputs)(inputs)
    for name, value in values.items():
        assert_close(value, reference[name], (looser or {}).get(name, 1e-7), name)

    wanted = [(output, name) for output, name in stored if output in values and name in read]
    if wanted:
        scalars = sorted({output for output, _ in wanted})
        jacobian = jax.jit(jax.jacrev(lambda x: jnp.stack([outputs(x)[name] for name in scalars])))
        gradients = jacobian(inputs)
        for output, name in wanted:
            key = f"d_{output}__{name}"
            assert_close(gradients[name][scalars.index(output)], reference[key], name=key)


def linear(arrays, name):
    bias = {"bias": arrays[f"{name}_b"]} if f"{name}_b" in arrays else {}
    return {"kernel": arrays[f"{name}_w"].T} | bias


def norm(arrays, name):
    return {"scale": arrays[f"{name}_w"], "bias": arrays[f"{name}_b"]}


def bind(definitions, params, train=True):
    """Heads with the given parameters and fresh statistics."""
    key = jax.random.key(0)
    statistics = {
        name: head.module.init(key, jnp.zeros((2, head.input_width))).get("batch_stats", {})
        for name, head in definitions.items()
    }
    return Heads(definitions, params, statistics, train, key)


def make_step(component, heads, features, labels=(), target_indices=None, memory=None, count=0):
    views = component.views()
    indices = {name: jnp.arange(len(rows)) for name, rows in features.items()}
    if target_indices is not None:
        indices["target"] = jnp.asarray(target_indices)
    memory = jax.tree.map(jnp.asarray, memory or {})
    classify = getattr(component, "logits", None)
    return Step(
        heads, views, features, indices, jnp.asarray(labels), memory, jnp.asarray(count), classify
    )


def total(method, terms, **weights):
    return weighted_sum(terms, Objective(None, method.weights() | weights, 0, 0, 0))
