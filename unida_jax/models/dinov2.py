"""DINOv2's vision transformer (Oquab et al., 2024), with the layer names of `transformers`."""

import math
from collections.abc import Iterator

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from unida_jax.models.cpu import materialize
from unida_jax.models.images import standardize
from unida_jax.models.precision import accumulator, matmul
from unida_jax.models.weights import Tensor

Tokens = Float[Array, "batch tokens width"]
Heads = Float[Array, "batch heads tokens head_width"]
INIT_STD = 0.02


def bicubic_matrix(inputs: int, outputs: int) -> Float[np.ndarray, "outputs inputs"]:
    """PyTorch's bicubic resampling along one axis.

    `jax.image.resize` differs in the kernel (a = -0.5, not -0.75) and at the edges.
    """
    a = -0.75
    centres = (np.arange(outputs)[:, None] + 0.5) * inputs / outputs - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(taps - centres)
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)
    return np.einsum("ot,oti->oi", weights, np.eye(inputs)[taps.clip(0, inputs - 1)])


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU, in the form that XLA merges into the product before it."""
    wide = x.astype(accumulator(x.dtype))
    return (wide * (0.5 * (1 + jax.lax.erf(wide * math.sqrt(0.5))))).astype(x.dtype)


def attention(queries: Heads, keys: Heads, values: Heads) -> Heads:
    """softmax(Q Kᵀ / √d) V for each head."""
    logits = matmul(queries / math.sqrt(queries.shape[-1]), keys.mT)
    weights = nn.softmax(logits.astype(accumulator(logits.dtype)))
    return matmul(weights.astype(values.dtype), values)


class Dense(nn.Module):
    """A linear map of everything after the token axis, in the type of its input."""

    outputs: int
    activated: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "batch tokens *inputs"]) -> Tokens:
        kernel = self.param(
            "kernel", nn.initializers.normal(INIT_STD), (*x.shape[2:], self.outputs)
        )
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        rows = x.reshape(math.prod(x.shape[:2]), -1)
        y = matmul(rows, kernel.reshape(-1, self.outputs)) + bias.astype(x.dtype)
        return (gelu(y) if self.activated else y).reshape(*x.shape[:2], -1)


class Block(nn.Module):
    """Attention and an MLP, each computed in `dtype` and added to a stream of float32 at least."""

    heads: int
    hidden: int
    epsilon: float
    dtype: jnp.dtype

    @nn.compact
    def __call__(self, x: Tokens, kept: int | None) -> Tokens:
        """Updates and returns the first `kept` tokens."""
        width = x.shape[-1]

        def norm(name: str, x: Tokens) -> Tokens:
            return materialize(nn.LayerNorm(self.epsilon, name=name)(x).astype(self.dtype))

        def heads(name: str, y: Tokens) -> Heads:
            return Dense(width, name=name)(y).reshape(*y.shape[:2], self.heads, -1).swapaxes(1, 2)

        def add(name: str, x: Tokens, y: Tokens) -> Tokens:
            return materialize(x + self.param(name, nn.initializers.ones, (width,)) * y)

        y, x = norm("norm1", x), x[:, :kept]
        y = attention(heads("query", y[:, :kept]), heads("key", y), heads("value", y))
        x = add("scale1", x, Dense(width, name="output")(y.swapaxes(1, 2).reshape(x.shape)))
        y = Dense(self.hidden, activated=True, name="fc1")(norm("norm2", x))
        return add("scale2", x, Dense(width, name="fc2")(y))


class DINOv2(nn.Module):
    """Images in [0, 1] to their class token after the final LayerNorm."""

    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    mlp_ratio: int = 4
    patch_size: int = 14
    image_size: int = 518
    layer_norm_eps: float = 1e-6
    precision: str = "float32"

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        train: bool = False,
        mask: Bool[Array, " batch"] | None = None,
    ) -> Float[Array, "batch features"]:
        dtype, size, width = jnp.dtype(self.precision), self.patch_size, self.width
        batch, rows, columns = len(images), images.shape[1] // size, images.shape[2] // size
        init, grid = nn.initializers.normal(INIT_STD), self.image_size // size
        positions = self.param("position_embeddings", init, (1, 1 + grid * grid, width))[0]
        resized = jnp.einsum(
            "ri,cj,ijd->rcd",
            *(bicubic_matrix(grid, n).astype(accumulator(dtype)) for n in (rows, columns)),
            positions[1:].reshape(grid, grid, width),
            precision="highest",
        )
        patches = standardize(images, mask, dtype).reshape(batch, rows, size, columns, size * 3)
        patches = patches.swapaxes(2, 3).reshape(batch, rows * columns, size, size, 3)
        x = Dense(width, name="projection")(patches) + resized.reshape(-1, width)
        token = self.param("cls_token", init, (1, 1, width)) + positions[0]
        x = jnp.concatenate([jnp.broadcast_to(token, (batch, 1, width)), x], axis=1)
        sizes = self.num_attention_heads, self.mlp_ratio * width, self.layer_norm_eps
        for i in range(self.num_hidden_layers):
            # Only the class token is read from the last block.
            kept = 1 if i == self.num_hidden_layers - 1 else None
            x = Block(*sizes, dtype, name=f"layer_{i}")(x, kept)
        return nn.LayerNorm(self.layer_norm_eps, name="layernorm")(x[:, 0])

    @property
    def width(self) -> int:
        return self.hidden_size

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        width, hidden, size = self.width, self.mlp_ratio * self.width, self.patch_size

        def layer(key: str, *shape: int, name: str | None = None) -> Iterator[Tensor]:
            mean, std = (1, 0) if len(shape) == 1 else (0, INIT_STD)
            yield Tensor(f"{key}.weight", shape, mean, std, f"{name or key}.weight")
            yield Tensor(f"{key}.bias", shape[:1], name=f"{name or key}.bias")

        for name, length in (
            ("cls_token", 1),
            ("position_embeddings", 1 + (self.image_size // size) ** 2),
        ):
            yield Tensor(f"embeddings.{name}", (1, length, width), std=INIT_STD, name=name)
        yield from layer(
            "embeddings.patch_embeddings.projection", width, 3, size, size, name="projection"
        )
        for i in range(self.num_hidden_layers):
            key, block = f"encoder.layer.{i}", f"layer.{i}"
            for name in "query", "key", "value":
                yield from layer(
                    f"{key}.attention.attention.{name}", width, width, name=f"{block}.{name}"
                )
            yield from layer(f"{key}.attention.output.dense", width, width, name=f"{block}.output")
            yield from layer(f"{key}.mlp.fc1", hidden, width, name=f"{block}.fc1")
            yield from layer(f"{key}.mlp.fc2", width, hidden, name=f"{block}.fc2")
            for j in 1, 2:
                yield from layer(f"{key}.norm{j}", width, name=f"{block}.norm{j}")
                yield Tensor(f"{key}.layer_scale{j}.lambda1", (width,), 1, name=f"{block}.scale{j}")
        yield from layer("layernorm", width)
