"""The first process of `thinvoice serve`.

It loads and warms the models once and forks the workers, which therefore share one copy of models, graphs and
machine code, and start in milliseconds. To keep forking safe it never uses gRPC and never starts a thread.
The workers all listen on one port, and the kernel deals out the connections.
"""

import gc
import logging
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait

from threadpoolctl import threadpool_limits

from thinvoice_server.service import logs, metrics
from thinvoice_server.service.address import Address
from thinvoice_server.service.catalogue import Catalogue
from thinvoice_server.service.children import start_child
from thinvoice_server.service.logs import log
from thinvoice_server.service.security import Security
from thinvoice_server.service.settings import Settings
from thinvoice_server.service.tally import Tally, shared_tallies
from thinvoice_server.service.worker import work
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_shared.frames import Seconds

POLL: Seconds = 0.1
HUNG_AFTER: Seconds = 30.0
EXIT_MARGIN: Seconds = 3.0
"""Beyond the drain, before a worker is killed."""


@dataclass
class _Post:
    """A place that always has a process in it."""

    task: Callable[[], None]
    tally: Tally

    def __post_init__(self) -> None:
        self.process = start_child(self.task)

    def refill(self) -> None:
        if self.tally.heartbeat and time.monotonic() - self.tally.heartbeat > HUNG_AFTER:
            self.process.kill()
        if self.process.is_alive():
            return
        log("worker_died", logging.ERROR, worker=self.process.pid, exit_code=self.process.exitcode)
        if not self.tally.heartbeat:
            time.sleep(1.0)  # it never served, and the next may do no better
        self.tally.count_death()
        self.process.close()
        self.process = start_child(self.task)


def supervise(settings: Settings, on_ready: Callable[[str, str | None], None]) -> None:
    """Serve until SIGTERM or SIGINT, then drain. A second signal cuts the drain short.

    `on_ready` gets the addresses of the service and of its metrics.
    """
    address = Address.resolve(settings.listen)
    security = Security.read(settings, address)
    address, claim = address.reserve()
    metrics_listener = Address.resolve(settings.metrics).listen() if settings.metrics else None
    catalogue = _prepare(settings)

    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signals.append(number))
    tallies = shared_tallies(settings.workers)
    workers = [
        _Post(partial(work, catalogue, address, settings, security, tally), tally) for tally in tallies
    ]
    posts = list(workers)
    if metrics_listener:
        posts.append(_Post(partial(metrics.export, metrics_listener, tallies, os.getpid()), Tally()))
    try:
        while not signals and not all(tally.heartbeat for tally in tallies):
            if _sleep_until_a_death(workers) and not signals:
                raise ThinvoiceError("a worker could not start; the lines above say why")
        if not signals:
            log("ready", address=str(address), models=[offer.model.name for offer in catalogue.offers])
            on_ready(str(address), str(Address.of(metrics_listener)) if metrics_listener else None)
        while not signals:
            for post in posts:
                post.refill()
            _sleep_until_a_death(posts)
        _drain(workers, settings.drain_timeout, cut_short=lambda: len(signals) > 1)
    finally:
        for post in posts:
            post.process.kill()
            post.process.join()
        claim.close()


def allow_many_connections() -> None:
    """A connection is an open file, and the usual soft limit on those is 1,024."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _prepare(settings: Settings) -> Catalogue:
    """Set up all that the workers inherit."""
    logs.write_to_stderr(settings.log_level)
    allow_many_connections()
    catalogue = Catalogue(settings.model)
    catalogue.warm_up()
    threadpool_limits(1)
    gc.freeze()  # or each worker's collections would walk, and so copy, all that is loaded
    return catalogue


def _sleep_until_a_death(posts: list[_Post]) -> bool:
    return bool(wait([post.process.sentinel for post in posts], POLL))


def _drain(workers: list[_Post], timeout: Seconds, cut_short: Callable[[], bool]) -> None:
    log("draining", streams=sum(worker.tally.streams for worker in workers))
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + timeout + EXIT_MARGIN
    while workers and time.monotonic() < deadline and not cut_short():
        _sleep_until_a_death(workers)
        workers = [worker for worker in workers if worker.process.is_alive()]
    log("stopped")
