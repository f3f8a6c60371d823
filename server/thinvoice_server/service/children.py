"""Child processes that cannot outlive their parent."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any, Literal

from thinvoice_server.service.logs import log


def start_child(
    target: Callable[..., None], *args: object, by: Literal["fork", "spawn"] = "fork"
) -> BaseProcess:
    """A fork shares the parent's models and kernels, but is safe only before the parent uses gRPC."""
    context: Any = multiprocessing.get_context(by)
    child = context.Process(target=_run, args=(target, *args))
    child.start()
    return child


def _run(target: Callable[..., None], *args: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the supervisor answers it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    die_with_parent()
    # A normal exit would wait for our own children, which wait for us.
    try:
        target(*args)
    except Exception as fault:
        log("fault", logging.ERROR, fault)
        os._exit(1)
    os._exit(0)


def die_with_parent() -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
