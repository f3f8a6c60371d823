"""Admission by measured load.

A worker's *load* is the share of its time that live streams need. It is the sum of each stream's *demand*, a
running mean of the decoding time that the stream took, and of the time spent outside decoding, mostly in
gRPC. A new stream has no history, so its demand starts at the *price* of its kind: what a second of such
speech has cost lately. A wave of arrivals is therefore cut off as it comes, before any of it has been
measured, and the price is paid back over a few seconds if the streams turn out quiet. Work done ahead of real
time is left out, since it yields to live streams.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from thinvoice_server.service.tally import Tally
from thinvoice_shared.errors import BusyError
from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames, Seconds

MEMORY: Seconds = 3.0
"""Of the running means of demand."""
PRICE_MEMORY: Frames = 2000


@dataclass(eq=False)
class Kind:
    """Streams of one model that cost about the same: those with a grammar, or those without."""

    frame_cost: Seconds

    def observe(self, spent: Seconds, frames: Frames) -> None:
        if frames:
            self.frame_cost += (spent - frames * self.frame_cost) / max(frames, PRICE_MEMORY)


@dataclass(eq=False, slots=True)
class Account:
    kind: Kind
    demand: float
    since: Seconds
    spent: Seconds = 0.0


class Admission:
    def __init__(self, max_load: float, tally: Tally) -> None:
        self._max_load = max_load
        self._tally = tally
        self._accounts: set[Account] = set()
        self._overhead = 0.0
        self._start_period()

    @contextmanager
    def admit(self, kind: Kind) -> Iterator[Account]:
        account = Account(kind, kind.frame_cost * FRAMES_PER_SECOND, time.monotonic())
        if self._accounts and self._tally.load + account.demand > self._max_load:
            raise BusyError("the server is at full load: try again later")
        self._accounts.add(account)
        self._tally.load += account.demand
        try:
            yield account
        finally:
            self._accounts.remove(account)
            self._tally.load -= account.demand

    def record_batch(self, cpu: Seconds, *, live: bool) -> None:
        self._decoding_cpu += cpu
        self._live_cpu += cpu * live

    def measure(self) -> None:
        """Bring the load up to date; about once a second."""
        now = time.monotonic()
        for account in self._accounts:
            account.demand = _blend(account.demand, account.spent, now - account.since)
            account.since, account.spent = now, 0.0
        other_cpu = time.process_time() - self._cpu_at_start - self._decoding_cpu
        live_share = self._live_cpu / self._decoding_cpu if self._decoding_cpu else 1.0
        self._overhead = _blend(self._overhead, other_cpu * live_share, now - self._started)
        self._tally.load = self._overhead + sum(account.demand for account in self._accounts)
        self._start_period()

    def _start_period(self) -> None:
        self._started, self._cpu_at_start = time.monotonic(), time.process_time()
        self._decoding_cpu = self._live_cpu = 0.0


def _blend(share: float, spent: Seconds, period: Seconds) -> float:
    """A running share of time, after a period of which `spent` was used."""
    return (share * MEMORY + spent) / (MEMORY + period)
