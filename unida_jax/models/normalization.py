"""Batch normalisation as PyTorch does it, over batches that may be padded."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.models.precision import accumulator

EPSILON = 1e-5
MOMENTUM = 0.9


class BatchNorm(nn.Module):
    """Normalises the last axis over all the others (Ioffe and Szegedy, 2015).

    Unlike Flax's layer, it stores the unbiased variance. Rows where `mask` is false take no part
    in the statistics.
    """

    use_scale: bool = True
    use_bias: bool = True

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "batch *space channels"],
        train: bool,
        mask: Bool[Array, " batch"] | None = None,
    ) -> Float[Array, "batch *space channels"]:
        shape, dtype = x.shape[-1:], accumulator(x.dtype)
        scale = self.param("scale", nn.initializers.ones, shape, dtype) if self.use_scale else 1.0
        bias = self.param("bias", nn.initializers.zeros, shape, dtype) if self.use_bias else 0.0
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape, dtype)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape, dtype)
        mean, var = running_mean.value, running_var.value
        if train:
            axes = tuple(range(x.ndim - 1))
            where = None if mask is None else mask.reshape(-1, *[1] * (x.ndim - 1))
            count = (len(x) if mask is None else mask.sum()) * math.prod(x.shape[1:-1])
            mean, var = (
                x.astype(dtype).mean(axes, where=where),
                x.astype(dtype).var(axes, where=where),
            )
            if not self.is_initializing():
                unbiased = var * count / jnp.maximum(count - 1, 1)
                for running, value in (running_mean, mean), (running_var, unbiased):
                    updated = MOMENTUM * running.value + (1 - MOMENTUM) * value
                    running.value = updated.astype(running.value.dtype)
        return ((x - mean) * (scale * jax.lax.rsqrt(var + EPSILON)) + bias).astype(x.dtype)
