"""Ending live audio by a signal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def first_interrupt(action: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `action`, so that the work can end well. A second one does as ever."""
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def answer(*_: object) -> None:
        restore()
        action()

    for number in previous:
        signal.signal(number, answer)
    try:
        yield
    finally:
        restore()
