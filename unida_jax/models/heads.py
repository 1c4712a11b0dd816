"""Small networks on top of features, initialised as PyTorch does, since the recipes assume it."""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.models.normalization import BatchNorm

Initializer = jax.nn.initializers.Initializer
FAN_IN_UNIFORM = jax.nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Linear(nn.Module):
    """A dense layer whose kernel [in, out] and bias start as U(±1/√in)."""

    width: int
    use_bias: bool = True
    kernel_init: Initializer = FAN_IN_UNIFORM

    @nn.compact
    def __call__(self, x: Float[Array, "n dim"], train: bool = False) -> Float[Array, "n width"]:
        fan_in = x.shape[-1]
        y = x @ self.param("kernel", self.kernel_init, (fan_in, self.width), jnp.float32)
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
    def __call__(self, x: Float[Array, "n dim"], train: bool = False) -> Float[Array, "n width"]:
        for layer, width in enumerate(self.hidden):
            x = Linear(width, self.hidden_bias, name=f"hidden_{layer}")(x)
            if self.batch_norm:
                x = BatchNorm(name=f"norm_{layer}")(x, train)
            x = nn.Dropout(self.dropout, deterministic=not train)(self.activation(x))
        return x if self.width is None else Linear(self.width, name="output")(x)


class SimSiamProjector(nn.Module):
    """Three bias-free layers, the last normalised with no scale or offset (Chen and He, 2021)."""

    hidden: int
    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "n dim"], train: bool = False) -> Float[Array, "n width"]:
        body = Mlp((self.hidden,) * 2, None, batch_norm=True, hidden_bias=False, name="body")
        x = Linear(self.width, use_bias=False, name="output")(body(x, train))
        return BatchNorm(use_scale=False, use_bias=False, name="norm")(x, train)


class Adapter(nn.Module):
    """What stands in for a frozen backbone: a residual bottleneck that starts as the identity."""

    hidden: int = 128

    @nn.compact
    def __call__(self, x: Float[Array, "n dim"], train: bool = False) -> Float[Array, "n dim"]:
        hidden = nn.relu(Linear(self.hidden, name="down")(x))
        return x + Linear(x.shape[-1], False, jax.nn.initializers.zeros, name="up")(hidden)
