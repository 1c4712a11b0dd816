"""The vision transformer with a class token: ViT (Dosovitskiy et al., 2021), CLIP's and DINOv2.

Its defaults, and the names of its tensors, are those of DINOv2 in `transformers`.
"""

from collections.abc import Iterator

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from unida_jax.models import transformer
from unida_jax.models.preprocessing import IMAGENET, Preprocessing
from unida_jax.models.transformer import ACTIVATIONS, INIT_STD, Block, Dense, layer_tensors
from unida_jax.models.weights import Tensor


class ViT(nn.Module):
    """Images in [0, 1] to their class token after the final LayerNorm.

    Attributes:
        registers: The number of further learned tokens (Darcet et al., 2024).
        class_position: Whether the position embeddings have a row for the class token.
        antialias: Whether they are smoothed when they shrink.
        pre_norm: As in CLIP, the patches have no bias, and a LayerNorm precedes the first block.
        projection_size: Of CLIP's last linear map, or 0 for none.
    """

    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    mlp_ratio: float = 4
    patch_size: int = 14
    image_size: int = 518
    layer_norm_eps: float = 1e-6
    activation: str = "gelu"
    layer_scale: bool = True
    registers: int = 0
    class_position: bool = True
    antialias: bool = False
    pre_norm: bool = False
    projection_size: int = 0
    preprocessing: Preprocessing = IMAGENET
    precision: str = "float32"

    @nn.compact
    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        train: bool = False,
        mask: Bool[Array, " batch"] | None = None,
    ) -> Float[Array, "batch features"]:
        dtype, size, width = jnp.dtype(self.precision), self.patch_size, self.hidden_size
        init, first = nn.initializers.normal(INIT_STD), int(self.class_position)
        positions = self.param("position_embeddings", init, (1, self.positions, width))[0]
        grid = images.shape[1] // size, images.shape[2] // size
        patches = transformer.patches(self.preprocessing.standardize(images, mask, dtype), size)
        x = Dense(width, use_bias=not self.pre_norm, name="projection")(patches)
        x += transformer.resize_positions(positions[first:], *grid, dtype, self.antialias)
        tokens = [self.param("cls_token", init, (1, 1, width)) + (positions[0] if first else 0)]
        if self.registers:
            tokens.append(self.param("register_tokens", init, (1, self.registers, width)))
        tokens = [jnp.broadcast_to(token, (len(x), *token.shape[1:])) for token in tokens]
        x = jnp.concatenate([*tokens, x], axis=1)
        if self.pre_norm:
            x = nn.LayerNorm(self.layer_norm_eps, name="pre_norm")(x)

        sizes = self.num_attention_heads, self.hidden, self.layer_norm_eps, dtype
        for i in range(self.num_hidden_layers):
            # Only the class token is read from the last block.
            kept = slice(1 if i == self.num_hidden_layers - 1 else None)
            block = Block(*sizes, ACTIVATIONS[self.activation], self.layer_scale, name=f"layer_{i}")
            x = block(x, kept)
        x = nn.LayerNorm(self.layer_norm_eps, name="layernorm")(x[:, :1])
        if self.projection_size:
            x = Dense(self.projection_size, use_bias=False, name="head")(x)
        return x[:, 0]

    @property
    def width(self) -> int:
        return self.projection_size or self.hidden_size

    @property
    def hidden(self) -> int:
        return round(self.mlp_ratio * self.hidden_size)

    @property
    def positions(self) -> int:
        return self.class_position + (self.image_size // self.patch_size) ** 2

    @nn.nowrap
    def tensors(self) -> Iterator[Tensor]:
        width, hidden, size = self.hidden_size, self.hidden, self.patch_size
        lengths = {"cls_token": 1, "position_embeddings": self.positions}
        lengths |= {"register_tokens": self.registers} if self.registers else {}
        for name, length in lengths.items():
            yield Tensor(f"embeddings.{name}", (1, length, width), std=INIT_STD, name=name)
        key, shape = "embeddings.patch_embeddings.projection", (width, 3, size, size)
        yield from layer_tensors(key, "projection", *shape, bias=not self.pre_norm)
        for i in range(self.num_hidden_layers):
            key, block = f"encoder.layer.{i}", f"layer.{i}"
            for theirs, ours, *sizes in (
                ("attention.attention.query", "query", width, width),
                ("attention.attention.key", "key", width, width),
                ("attention.attention.value", "value", width, width),
                ("attention.output.dense", "output", width, width),
                ("mlp.fc1", "fc1", hidden, width),
                ("mlp.fc2", "fc2", width, hidden),
            ):
                yield from layer_tensors(f"{key}.{theirs}", f"{block}.{ours}", *sizes)
            for j in 1, 2:
                yield from layer_tensors(f"{key}.norm{j}", f"{block}.norm{j}", width)
                if self.layer_scale:
                    name = f"{block}.scale{j}"
                    yield Tensor(f"{key}.layer_scale{j}.lambda1", (width,), 1, name=name)
        yield from layer_tensors("layernorm", "layernorm", width)
        if self.pre_norm:
            yield from layer_tensors("pre_norm", "pre_norm", width)
        if self.projection_size:
            yield from layer_tensors("visual_projection", "head", self.width, width, bias=False)
