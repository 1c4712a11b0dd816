"""From the names that `transformers` and timm give a family's tensors to the ones that it lists.

Each rule is a regular expression and its replacement, applied in order. In a result, `{a,b}` splits
the tensor's rows evenly between two names, and tensors named alike up to `#` are joined.
"""

from collections.abc import Mapping, Sequence

Rules = Sequence[tuple[str, str]]

_CLASS_TOKEN: Rules = (
    (r"^(vit|dinov2|dinov2_with_registers|vision_model)\.", ""),
    # ViT in transformers
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"(\d)\.output\.dense", r"\1.mlp.fc2"),
    # CLIP in transformers
    (r"class_embedding", "cls_token"),
    (r"position_embedding\.weight", "position_embeddings"),
    (r"patch_embedding\.", "patch_embeddings.projection."),
    (r"^(pre_layrnorm|norm_pre)", "pre_norm"),
    (r"^(post_layernorm|norm)\.", "layernorm."),
    (r"^encoder\.layers\.|^blocks\.", "encoder.layer."),
    (r"layer_norm(\d)", r"norm\1"),
    (r"self_attn\.q_proj", "attention.attention.query"),
    (r"self_attn\.k_proj", "attention.attention.key"),
    (r"self_attn\.v_proj", "attention.attention.value"),
    (r"self_attn\.out_proj|attn\.proj", "attention.output.dense"),
    # timm
    (r"^cls_token", "embeddings.cls_token"),
    (r"^reg_token", "embeddings.register_tokens"),
    (r"^pos_embed", "embeddings.position_embeddings"),
    (r"^patch_embed\.proj", "embeddings.patch_embeddings.projection"),
    (r"attn\.qkv", "attention.attention.{query,key,value}"),
    (r"ls(\d)\.gamma", r"layer_scale\1.lambda1"),
)
_SIGLIP: Rules = (
    (r"^pos_embed", "embeddings.position_embedding.weight"),
    (r"^patch_embed\.proj", "embeddings.patch_embedding"),
    (r"^blocks\.", "encoder.layers."),
    (r"\.norm(\d)", r".layer_norm\1"),
    (r"\.attn\.qkv", ".self_attn.{q,k,v}_proj"),
    (r"\.attn\.proj", ".self_attn.out_proj"),
    (r"^norm\.", "post_layernorm."),
    (r"^attn_pool\.latent", "head.probe"),
    (r"^attn_pool\.q\.(\w+)", r"head.attention.in_proj_\1#1"),
    (r"^attn_pool\.kv\.(\w+)", r"head.attention.in_proj_\1#2"),
    (r"^attn_pool\.proj", "head.attention.out_proj"),
    (r"^attn_pool\.norm", "head.layernorm"),
    (r"^attn_pool\.", "head."),
    (r"^(embeddings|encoder|post_layernorm|head)\.", r"vision_model.\1."),
)
_RESNET: Rules = (
    (r"^resnet\.", ""),
    (r"^embedder\.embedder", "layer.0"),
    *((rf"^encoder\.stages\.{n}\.layers", f"layer{n + 1}") for n in range(8)),
    *((rf"layer\.{n}\.convolution", f"conv{n + 1}") for n in range(3)),
    *((rf"layer\.{n}\.normalization", f"bn{n + 1}") for n in range(3)),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
)
_CONVNEXT: Rules = (
    (r"^convnext\.", ""),
    (r"^embeddings\.patch_embeddings", "stem.0"),
    (r"^embeddings\.layernorm", "stem.1"),
    (r"^layernorm", "head.norm"),
    (r"^encoder\.", ""),
    (r"downsampling_layer", "downsample"),
    (r"\.layers\.", ".blocks."),
    (r"dwconv", "conv_dw"),
    (r"\.layernorm", ".norm"),
    (r"pwconv", "mlp.fc"),
    (r"layer_scale_parameter", "gamma"),
)

RULES: Mapping[str, Rules] = {
    "dinov2": _CLASS_TOKEN,
    "vit": _CLASS_TOKEN,
    "siglip": _SIGLIP,
    "resnet": _RESNET,
    "convnext": _CONVNEXT,
}
