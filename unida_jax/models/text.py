"""Texts in the space of a backbone's features, for backbones that were trained with a text tower."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import safetensors
from jaxtyping import Float, Int

from unida_jax.models import weights
from unida_jax.models.siglip import SigLIPText

TOKENS = "text_model.embeddings.token_embedding.weight"
_BATCH = 8


def tokenize(texts: Sequence[str], file: Path, length: int) -> Int[np.ndarray, "n length"]:
    """As SigLIP 2 was trained: in lower case, with an end token, and padded with token 0."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=0)
    return np.array([tokenizer.encode(text.lower()).ids for text in texts])


def embed_texts(
    texts: Sequence[str], network: SigLIPText, weights_file: Path, tokenizer_file: Path
) -> Float[np.ndarray, "n width"]:
    """The tower's output. Of the table of tokens, only the rows that the texts use are read."""
    tokens = tokenize(texts, tokenizer_file, network.length)
    used, places = np.unique(tokens, return_inverse=True)
    with safetensors.safe_open(weights_file, "numpy") as file:
        table = file.get_slice(TOKENS)
        rows = np.concatenate([table[token : token + 1] for token in used.tolist()], dtype="f")
    tensors = list(network.tensors())
    variables = weights.to_variables(weights.read_arrays(weights_file, tensors, "SigLIP"), tensors)
    variables, apply = jax.device_put(variables, jax.local_devices()[0]), jax.jit(network.apply)
    places = places.reshape(tokens.shape)
    # One shape for every call, so that a text's numbers do not depend on its company.
    batches = (
        np.resize(places[n : n + _BATCH], (_BATCH, network.length))
        for n in range(0, len(texts), _BATCH)
    )
    return np.concatenate([np.asarray(apply(variables, rows[x])) for x in batches])[: len(texts)]
