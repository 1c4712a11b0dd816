"""`python main.py --config=...` is `unida train --config=...`."""

import sys

from unida_jax.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
