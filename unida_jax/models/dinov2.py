"""DINOv2's vision transformer (Oquab et al., 2024), with the layer names of `transformers`."""

from collections.abc import Iterator

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.models import transformer
from unida_jax.models.preprocessing import IMAGENET
from unida_jax.models.transformer import INIT_STD, Block, Dense, layer_tensors
from unida_jax.models.weights import Tensor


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

    preprocessing = IMAGENET

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        train: bool = False,
        mask: Bool[Array, " batch"] | None = None,
    ) -> Float[Array, "batch features"]:
        dtype, size, width = jnp.dtype(self.precision), self.patch_size, self.width
        init, trained = nn.initializers.normal(INIT_STD), (self.image_size // size) ** 2
        positions = self.param("position_embeddings", init, (1, 1 + trained, width))[0]
        grid = images.shape[1] // size, images.shape[2] // size
        patches = transformer.patches(self.preprocessing.standardize(images, mask, dtype), size)
        x = Dense(width, name="projection")(patches)
        x += transformer.resize_positions(positions[1:], *grid, dtype)
        token = self.param("cls_token", init, (1, 1, width)) + positions[0]
        x = jnp.concatenate([jnp.broadcast_to(token, (len(x), 1, width)), x], axis=1)
        sizes = self.num_attention_heads, self.mlp_ratio * width, self.layer_norm_eps
        for i in range(self.num_hidden_layers):
            # Only the class token is read from the last block.
            kept = slice(1 if i == self.num_hidden_layers - 1 else None)
            x = Block(*sizes, dtype, layer_scale=True, name=f"layer_{i}")(x, kept)
        return nn.LayerNorm(self.layer_norm_eps, name="layernorm")(x[:, 0])

    @property
    def width(self) -> int:
        return self.hidden_size

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        width, hidden, size = self.width, self.mlp_ratio * self.width, self.patch_size
        for name, length in (
            ("cls_token", 1),
            ("position_embeddings", 1 + (self.image_size // size) ** 2),
        ):
            yield Tensor(f"embeddings.{name}", (1, length, width), std=INIT_STD, name=name)
        yield from layer_tensors(
            "embeddings.patch_embeddings.projection", "projection", width, 3, size, size
        )
        for i in range(self.num_hidden_layers):
            key, block = f"encoder.layer.{i}", f"layer.{i}"
            for theirs, ours, *shape in (
                ("attention.attention.query", "query", width, width),
                ("attention.attention.key", "key", width, width),
                ("attention.attention.value", "value", width, width),
                ("attention.output.dense", "output", width, width),
                ("mlp.fc1", "fc1", hidden, width),
                ("mlp.fc2", "fc2", width, hidden),
            ):
                yield from layer_tensors(f"{key}.{theirs}", f"{block}.{ours}", *shape)
            for j in 1, 2:
                yield from layer_tensors(f"{key}.norm{j}", f"{block}.norm{j}", width)
                yield Tensor(f"{key}.layer_scale{j}.lambda1", (width,), 1, name=f"{block}.scale{j}")
        yield from layer_tensors("layernorm", "layernorm", width)
