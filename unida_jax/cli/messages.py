"""What reaches standard error while a command runs."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Iterator
from typing import Any

# Orbax logs tracebacks through these before it raises the error that gets our one message.
# The hub's client prints its own.
_HANDLED = ("absl", "asyncio", "huggingface_hub")


@contextlib.contextmanager
def tidy_messages() -> Iterator[None]:
    """Shows our progress and everyone's warnings, each warning once."""
    seen = set()

    def is_wanted(record: logging.LogRecord) -> bool:
        # Every run of a sweep has the same things to say about its data.
        repeated = record.levelno == logging.WARNING and record.getMessage() in seen
        seen.add(record.getMessage())
        return not repeated and record.name.partition(".")[0] not in _HANDLED

    def unraisable(details: Any) -> None:
        # After one of a checkpoint's writes has failed, each of the others raises this.
        if str(details.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(details)

    handler = logging.StreamHandler()
    handler.addFilter(is_wanted)
    logging.root.addHandler(handler)
    logging.getLogger("unida_jax").setLevel(logging.INFO)
    sys.unraisablehook = unraisable
    # Our own limit on an image's size replaces the lower one at which Pillow warns.
    warnings.filterwarnings("ignore", r"Image size \(\d+ pixels\) exceeds limit")
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        logging.root.addHandler(logging.NullHandler())  # Orbax's threads log until the exit.
