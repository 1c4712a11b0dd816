"""ReLU and max-pooling, with gradients that keep little and pass over memory once."""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int8

from unida_jax.models.layers.convolution import FeatureMap, interleave
from unida_jax.models.layers.cpu import materialize
from unida_jax.models.precision import accumulator
from unida_jax.platform.compiler import on_cpu

Winners = Int8[Array, "batch height width channels"]


@jax.custom_vjp
def relu(x: FeatureMap) -> FeatureMap:
    """max(x, 0). The gradient reads the output, which the next layer keeps anyway."""
    return materialize(jnp.maximum(x, 0))


# Without `materialize`, XLA may store the comparison during the forward pass.
relu.defvjp(lambda x: (relu(x),) * 2, lambda y, grad: (_where_positive(*materialize((y, grad))),))


def _where_positive(y: FeatureMap, grad: FeatureMap) -> FeatureMap:
    return jnp.where(y > 0, grad, 0)


def max_pool(x: FeatureMap) -> FeatureMap:
    """The maximum over 3×3 windows at stride 2, with a border of one pixel."""
    if on_cpu():
        return _max_pool_on_cpu(x, x.shape)
    return nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))


def _window_pixels(x: FeatureMap) -> list[FeatureMap]:
    _, height, width, _ = x.shape
    x = materialize(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=-jnp.inf))
    return [
        jax.lax.slice(x, (0, i, j, 0), (len(x), i + height, j + width, x.shape[3]), (1, 2, 2, 1))
        for i, j in itertools.product(range(3), repeat=2)
    ]


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _max_pool_on_cpu(x: FeatureMap, shape: tuple[int, ...]) -> FeatureMap:
    return _pool_forward(x, shape)[0]


def _pool_forward(x: FeatureMap, shape: tuple[int, ...]) -> tuple[FeatureMap, Winners]:
    pixels = _window_pixels(x)
    y = materialize(
        functools.reduce(jnp.maximum, [p.astype(accumulator(x.dtype)) for p in pixels]).astype(
            x.dtype
        )
    )
    winners = jnp.zeros(y.shape, jnp.int8)
    for i in reversed(range(9)):  # The first of equal pixels wins, as in PyTorch.
        winners = jnp.where(pixels[i] == y, i, winners)
    return materialize((y, winners))


def _pool_backward(shape: tuple[int, ...], winners: Winners, grad: FeatureMap) -> tuple[FeatureMap]:
    """Each pixel collects from the windows that it won, where XLA's gradient would scatter."""
    _, height, width, _ = grad.shape
    border = ((0, 0), (0, 1), (0, 1), (0, 0))
    winners, grad = materialize((jnp.pad(winners, border), jnp.pad(grad, border)))
    # An even pixel is the middle of its window. An odd one ends it, and starts the next.
    places = [[(0, 1)], [(0, 2), (1, 0)]]

    def collect(rows: list[tuple[int, int]], columns: list[tuple[int, int]]) -> FeatureMap:
        total = jnp.zeros((), grad.dtype)
        for (down, row), (right, column) in itertools.product(rows, columns):
            window = (slice(None), slice(down, down + height), slice(right, right + width))
            total += jnp.where(winners[window] == 3 * row + column, grad[window], 0)
        return total

    return (interleave([[collect(rows, columns) for columns in places] for rows in places], shape),)


_max_pool_on_cpu.defvjp(_pool_forward, _pool_backward)
