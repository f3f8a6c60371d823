"""Where training and evaluation run. Any `concurrent.futures.Executor` will do; this is the default one."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from thinvoice_server.service.children import die_with_parent
from thinvoice_shared import jit

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class InProcess(Executor):
    """Runs each task as it is submitted, on one BLAS thread as a worker would."""

    def submit(self, function: Callable[..., Outcome], /, *args: Any, **kwargs: Any) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        jit.accelerate()
        try:
            with threadpool_limits(1):
                future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def local_executor(workers: int | None = None) -> Iterator[Executor]:
    """Processes on this machine, by default one a core. Spawned, since a fork is unsafe after gRPC."""
    workers = workers or cores()
    if workers == 1:
        yield InProcess()
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(
    executor: Executor, function: Callable[[Item], Outcome], items: Iterable[Item], ahead: int = 64
) -> Iterator[Outcome]:
    """Like `Executor.map`, but with at most `ahead` tasks out, so that outcomes cannot pile up in memory."""
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _start_worker() -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # libraries to come
    threadpool_limits(1)  # those already loaded
    jit.accelerate()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback of its own
    die_with_parent()
