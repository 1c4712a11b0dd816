"""Writes large inputs for timing `unida adapt`.

python -m benchmarks.embeddings FOLDER --rows 100000
"""

import argparse
from pathlib import Path

import numpy as np


def write_embeddings(folder: Path, rows: int) -> None:
    """Gaussian clusters of width 384 in 345 classes, of which the target swaps 45 for others."""
    random = np.random.default_rng(0)
    centres, moves = random.standard_normal((2, 390, 384), np.float32)
    shifted = centres + 0.5 * moves + random.standard_normal(384, np.float32)
    folder.mkdir(parents=True, exist_ok=True)
    for name, first, means in (("source", 0, centres), ("target", 45, shifted)):
        labels = first + np.arange(rows) % 345
        features = means[labels] + 1.5 * random.standard_normal((rows, 384), np.float32)
        np.savez(folder / f"{name}.npz", features=features, labels=labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="receives source.npz and target.npz")
    parser.add_argument("--rows", type=int, default=100_000, help="in each domain")
    write_embeddings(**vars(parser.parse_args()))
