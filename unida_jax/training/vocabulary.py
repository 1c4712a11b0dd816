"""The common nouns and a run's class names, in the space of its frozen backbone's features."""

import logging
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.errors import UserError
from unida_jax.hashing import digest
from unida_jax.methods.context import Words
from unida_jax.methods.default.target_graph import directions
from unida_jax.models import model_files, text
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)


def as_words(name: str) -> str:
    """What a class's name says: `007.Back_Pack` and `backPack` give "back pack", and `n0123` ""."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    pieces = re.sub(r"^\d+[._ -]+(?=\D)", "", spaced).replace("_", " ").lower().split()
    phrase = " ".join(pieces).encode(errors="ignore").decode()
    has_word = re.search(r"[a-z]{2}|[^\W\x00-\x7f]", phrase)
    return phrase if has_word else ""


def load_words(weights: str, origin: str, classes: Sequence[str]) -> Words:
    """The words of a run whose backbone is one of `text.TOWERS`.

    Args:
        weights: The digest of the backbone's weights.
        origin: Where they came from: a model on the hub, or a file.
    """
    tower, nouns = text.TOWERS[weights], text.nouns()
    shipped = directions(np.load(tower.nouns_file).astype(np.float32))
    noun_rows, blank_rows = np.split(shipped, [len(nouns)])
    known = dict(zip(nouns, noun_rows, strict=True))
    phrases = [as_words(name) for name in classes]
    if new := sorted(set(phrases) - {"", *known}):
        try:
            known |= zip(new, directions(_embed(new, weights, origin)), strict=True)
        except UserError as error:
            logger.warning("Class names that are not common nouns are not used. %s", error)
    nothing = np.zeros_like(noun_rows[0])
    class_rows = np.stack([known.get(phrase, nothing) for phrase in phrases])
    return Words(nouns, noun_rows, class_rows, blank_rows)


def _embed(phrases: Sequence[str], weights: str, origin: str) -> Float[np.ndarray, "n dim"]:
    network = text.TOWERS[weights].network
    prompts = [text.PROMPT.format(phrase) for phrase in phrases]

    def compute(indices: np.ndarray) -> np.ndarray:
        names = model_files.WEIGHTS_FILE, text.TOKENIZER_FILE
        files = [model_files.model_file(origin, name) for name in names]
        return text.embed_texts([prompts[index] for index in indices], network, *files)

    folder = cache_dir() / "features" / digest(weights, "texts")[:24]
    rows = RowCache(folder, (network.width,), np.float32)
    return rows.get(prompts, compute, chunk=128, description="Class names", store=True)
