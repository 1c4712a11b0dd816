"""Embeds the list of common nouns again. Run it after changing the list or the prompt.

python -m benchmarks.nouns
"""

import numpy as np

from unida_jax.models import backbones, model_files, text


def main() -> None:
    """Writes each text tower's file of nouns."""
    prompts = [text.PROMPT.format(noun) for noun in (*text.nouns(), *text.BLANKS)]
    for tower in text.TOWERS.values():
        origin = backbones.BACKBONES[tower.backbone].pretrained
        names = model_files.WEIGHTS_FILE, text.TOKENIZER_FILE
        files = [model_files.model_file(origin, name) for name in names]
        rows = text.embed_texts(prompts, tower.network, *files)
        np.save(tower.nouns_file, (rows / np.linalg.norm(rows, axis=1)[:, None]).astype(np.float16))


if __name__ == "__main__":
    main()
