"""Words in the space of a backbone's features, for weights that were trained with a text tower."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors
from jaxtyping import Float, Int

from unida_jax.models import weights
from unida_jax.models.siglip import SigLIPText

PROMPT = "this is a photo of {}."
BLANKS = ("random noise", "random pixels", "a plain solid color background")
"""What an image of nothing looks like."""
TOKENIZER_FILE = "tokenizer.model"
NOUNS = Path(__file__).with_name("nouns")
"""Holds nouns.txt and, for each of `TOWERS`, what `python -m benchmarks.nouns` makes of it."""
_TOKENS = "text_model.embeddings.token_embedding.weight"
_BATCH = 8


class TextTower(NamedTuple):
    """The text half of a backbone's published weights."""

    backbone: str
    network: SigLIPText

    @property
    def nouns_file(self) -> Path:
        """The tower's output for the nouns, which would take minutes, and then for `BLANKS`."""
        return NOUNS / f"{self.backbone}.npy"


TOWERS = {
    "2f427bd9cd9235f638d5bc4dcdee6f68da873a8eedcd96dbd901cbd3878b993c": TextTower(
        "siglip2_base", SigLIPText(768, 12, 12, 3072)
    )
}
"""By the digest of the image tower's weights. Other weights have another space."""


@functools.cache
def nouns() -> tuple[str, ...]:
    """Common things that a picture can show."""
    return tuple((NOUNS / "nouns.txt").read_text(encoding="utf-8").splitlines())


def tokenize(texts: Sequence[str], file: Path, length: int) -> Int[np.ndarray, "n length"]:
    """As SigLIP 2 was trained: in lower case, with an end token, and padded to one length."""
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(model_proto=file.read_bytes())
    tokens = np.full((len(texts), length), tokenizer.pad_id())
    for row, text in zip(tokens, texts, strict=True):
        ids = [*tokenizer.encode(text.lower())[: length - 1], tokenizer.eos_id()]
        row[: len(ids)] = ids
    return tokens


def embed_texts(
    texts: Sequence[str], network: SigLIPText, weights_file: Path, tokenizer_file: Path
) -> Float[np.ndarray, "n width"]:
    """The tower's output. Of the table of tokens, only the rows that the texts use are read."""
    tokens = tokenize(texts, tokenizer_file, network.length)
    tensors = list(network.tensors())
    arrays = weights.read_arrays([weights_file], tensors, "SigLIP's text tower")
    variables = jax.device_put(weights.to_variables(arrays, tensors), jax.local_devices()[0])
    used, places = np.unique(tokens, return_inverse=True)
    with safetensors.safe_open(weights_file, "numpy") as file:
        table = file.get_slice(_TOKENS)
        rows = np.concatenate([table[token : token + 1] for token in used.tolist()], dtype="f")
    apply, places, parts = jax.jit(network.apply), places.reshape(tokens.shape), []
    for start in range(0, len(texts), _BATCH):
        # One shape for every call, so that a text's numbers do not depend on its company.
        batch = np.resize(places[start : start + _BATCH], (_BATCH, network.length))
        parts.append(np.asarray(apply(variables, rows[batch])))
    return np.concatenate(parts)[: len(texts)]
