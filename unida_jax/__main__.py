"""`python -m unida_jax`, the same as the `unida` command."""

from unida_jax.cli import main

if __name__ == "__main__":
    main()
