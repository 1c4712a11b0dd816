"""Ctrl-C and SIGTERM, which training puts off until it has saved, if the process is ours."""

import contextlib
import signal
import threading
from collections.abc import Iterator

_allowed = False


def allow_deferring() -> None:
    """Lets `deferred` install its handlers."""
    global _allowed
    _allowed = True


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Collects a first Ctrl-C or SIGTERM, so that the loop can save. A second one acts at once."""
    received: list[int] = []
    ours = _allowed and threading.current_thread() is threading.main_thread()
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if ours}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in previous:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
