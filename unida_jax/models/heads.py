"""Small networks on top of features, initialised as PyTorch does, since the recipes assume it.

Each takes a batch, or a stack of views' batches. A stack gives what separate calls in that order
would, but shares each matrix product, which at a batch of 36 is limited by reading the weights.
"""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.models.layers.normalization import BatchNorm

Rows = Float[Array, "*views batch _"]
Initializer = jax.nn.initializers.Initializer
FAN_IN_UNIFORM = jax.nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Linear(nn.Module):
    """A dense layer whose kernel [in, out] and bias start as U(±1/√in)."""

    width: int
    use_bias: bool = True
    kernel_init: Initializer = FAN_IN_UNIFORM

    @nn.compact
    def __call__(self, x: Rows, train: bool = False) -> Rows:
        fan_in = x.shape[-1]
        kernel = self.param("kernel", self.kernel_init, (fan_in, self.width), jnp.float32)
        y = (x.reshape(-1, fan_in) @ kernel).reshape(*x.shape[:-1], self.width)
        if not self.use_bias:
            return y
        bound = fan_in**-0.5
        return y + self.param(
            "bias", lambda key: jax.random.uniform(key, (self.width,), jnp.float32, -bound, bound)
        )


class Mlp(nn.Module):
    """Hidden layers of Linear, optional BatchNorm, activation and dropout; then an output layer."""

    hidden: Sequence[int]
    width: int | None
    """None leaves the output layer out."""
    batch_norm: bool = False
    activation: Callable[[Array], Array] = nn.relu
    dropout: float = 0.0
    hidden_bias: bool = True

    @nn.compact
    def __call__(self, x: Rows, train: bool = False) -> Rows:
        for layer, width in enumerate(self.hidden):
            x = Linear(width, self.hidden_bias, name=f"hidden_{layer}")(x)
            if self.batch_norm:
                x = _by_view(BatchNorm(name=f"norm_{layer}"), x, train)
            x = nn.Dropout(self.dropout, deterministic=not train)(self.activation(x))
        return x if self.width is None else Linear(self.width, name="output")(x)


class SimSiamProjector(nn.Module):
    """Three bias-free layers, the last normalised with no scale or offset (Chen and He, 2021)."""

    hidden: int
    width: int

    @nn.compact
    def __call__(self, x: Rows, train: bool = False) -> Rows:
        body = Mlp((self.hidden,) * 2, None, batch_norm=True, hidden_bias=False, name="body")
        x = Linear(self.width, use_bias=False, name="output")(body(x, train))
        return _by_view(BatchNorm(use_scale=False, use_bias=False, name="norm"), x, train)


class Adapter(nn.Module):
    """What stands in for a frozen backbone: a residual bottleneck that starts as the identity."""

    hidden: int = 128

    @nn.compact
    def __call__(self, x: Rows, train: bool = False) -> Rows:
        hidden = nn.relu(Linear(self.hidden, name="down")(x))
        return x + Linear(x.shape[-1], False, jax.nn.initializers.zeros, name="up")(hidden)


def _by_view(norm: BatchNorm, x: Rows, train: bool) -> Rows:
    return norm(x, train) if x.ndim == 2 else jnp.stack([norm(view, train) for view in x])
