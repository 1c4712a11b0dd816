"""Batch normalisation as PyTorch does it, over batches that may be padded."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.models.layers.cpu import materialize
from unida_jax.models.precision import accumulator

EPSILON = 1e-5
MOMENTUM = 0.9

Batch = Float[Array, "batch *space channels"]
Channels = Float[Array, " channels"]
Mask = Bool[Array, " batch"] | None


class BatchNorm(nn.Module):
    """Normalises the last axis over all the others (Ioffe and Szegedy, 2015).

    Unlike Flax's layer, it stores the unbiased variance. Rows where `mask` is false take no part
    in the statistics.
    """

    use_scale: bool = True
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Batch, train: bool, mask: Mask = None) -> Batch:
        shape, dtype = x.shape[-1:], accumulator(x.dtype)
        ones, zeros = nn.initializers.ones, nn.initializers.zeros
        scale = (
            self.param("scale", ones, shape, dtype) if self.use_scale else jnp.ones(shape, dtype)
        )
        bias = self.param("bias", zeros, shape, dtype) if self.use_bias else jnp.zeros(shape, dtype)
        mean = self.variable("batch_stats", "mean", jnp.zeros, shape, dtype)
        var = self.variable("batch_stats", "var", jnp.ones, shape, dtype)
        if not train:
            return _normalize(x, mean.value, var.value, scale, bias)
        y, statistics = _normalize_batch(x, scale.astype(dtype), bias.astype(dtype), mask)
        if not self.is_initializing():
            for running, value in zip((mean, var), jax.lax.stop_gradient(statistics), strict=True):
                updated = MOMENTUM * running.value + (1 - MOMENTUM) * value
                running.value = updated.astype(running.value.dtype)
        return y


def chain_updates(start: Channels, updated: list[Channels]) -> Channels:
    """A running statistic after some passes in turn, from what each alone made of `start`."""
    result = start
    for alone in updated:
        result = alone + MOMENTUM * (result - start)
    return result


def _normalize(x: Batch, mean: Channels, var: Channels, scale: Channels, bias: Channels) -> Batch:
    # The square root is taken once for each channel, not for each pixel.
    mean, gain = materialize((mean, scale * jax.lax.rsqrt(var + EPSILON)))
    return ((x - mean) * gain + bias).astype(x.dtype)


def _real_rows(x: Batch, mask: Mask) -> Batch:
    return x if mask is None else jnp.where(mask.reshape(-1, *[1] * (x.ndim - 1)), x, 0)


def _count(x: Batch, mask: Mask) -> Float[Array, ""]:
    rows = jnp.asarray(len(x) if mask is None else mask.sum(), accumulator(x.dtype))
    return rows * math.prod(x.shape[1:-1])


def _total(x: Batch) -> Channels:
    return x.sum(tuple(range(x.ndim - 1)))


def _widen(*arrays: Batch) -> list[Batch]:
    # A sum absorbs a conversion of its own, whereas a shared one is written to memory.
    return [x.astype(accumulator(x.dtype)) for x in materialize(arrays)]


@jax.jit
def _forward(x: Batch, scale: Channels, bias: Channels, mask: Mask) -> tuple[tuple, tuple]:
    count = _count(x, mask)
    first, second = _widen(*[_real_rows(x, mask)] * 2)
    mean = _total(first) / count
    if x.dtype == jnp.bfloat16:
        # Faster, and the digits that cancel are those that bfloat16 never had.
        var = jnp.maximum(_total(second**2) / count - mean**2, 0)
    else:
        var = _total(_real_rows(second - mean, mask) ** 2) / count
    unbiased = var * count / jnp.maximum(count - 1, 1)
    return (_normalize(x, mean, var, scale, bias), (mean, unbiased)), (x, mean, var, scale, mask)


@jax.jit
def _backward(saved: tuple, grads: tuple) -> tuple[Batch, Channels, Channels, None]:
    """The closed form, which keeps only the input and reads it twice."""
    (x, mean, var, scale, mask), grad = materialize((saved, grads[0]))
    count, inverse_std = _count(x, mask), jax.lax.rsqrt(var + EPSILON)
    first, second, wide_x = _widen(grad, grad, x)
    bias_grad = _total(first)
    if x.dtype == jnp.bfloat16:
        scale_grad = (_total(second * wide_x) - mean * bias_grad) * inverse_std
    else:
        scale_grad = _total(second * (wide_x - mean)) * inverse_std
    mean, gain, slope, offset = materialize(
        (mean, scale * inverse_std, scale_grad * inverse_std / count, bias_grad / count)
    )
    x_grad = gain * (grad - _real_rows((x - mean) * slope + offset, mask))
    return materialize(x_grad.astype(x.dtype)), scale_grad, bias_grad, None


@jax.custom_vjp
def _normalize_batch(
    x: Batch, scale: Channels, bias: Channels, mask: Mask
) -> tuple[Batch, tuple[Channels, Channels]]:
    """The normalised batch, and its mean and unbiased variance, which carry no gradient."""
    return _forward(x, scale, bias, mask)[0]


_normalize_batch.defvjp(_forward, _backward)
