"""The `unida` command. JAX is imported only once a command runs, so `--help` is instant."""

import logging
import sys
from collections.abc import Sequence

from unida_jax.cli import commands
from unida_jax.cli.parser import parse
from unida_jax.errors import UserError


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs one command. Results go to standard output, and everything else to standard error."""
    logger = logging.getLogger("unida_jax")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        getattr(commands, options.command)(options)
    except (UserError, OSError) as error:
        sys.exit(f"unida: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
