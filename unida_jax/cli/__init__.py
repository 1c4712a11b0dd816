"""The `unida` command. JAX is imported only once a command runs, so `--help` is instant."""

import logging
import os
import sys
from collections.abc import Callable, Sequence

from unida_jax.cli import commands
from unida_jax.cli.parser import parse
from unida_jax.errors import UserError
from unida_jax.models.memory import reuse_freed_memory


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs one command. Results go to standard output, and everything else to standard error."""
    logger = logging.getLogger("unida_jax")
    handler = logging.StreamHandler()
    handler.addFilter(_first_warnings())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        reuse_freed_memory()
        getattr(commands, options.command)(options)
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os._exit(141)
    except (UserError, OSError) as error:
        sys.exit(f"unida: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _first_warnings() -> Callable[[logging.LogRecord], bool]:
    """A filter, because every run of a sweep has the same things to say about its data."""
    seen = set()

    def is_new(record: logging.LogRecord) -> bool:
        repeated = record.levelno == logging.WARNING and record.getMessage() in seen
        seen.add(record.getMessage())
        return not repeated

    return is_new
