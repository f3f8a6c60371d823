"""Admission by measured load.

A worker's *load* is the share of its time that live streams need: a running mean of the time spent decoding
them, and of the time spent outside decoding, mostly in gRPC. Work done ahead of real time is left out, since
it yields to live streams.

A running mean lags, so the number of streams is averaged in just the same way. Streams beyond that mean are
not yet in the measurement. They are priced as if they never stopped speaking or, once there is a crowd, as its
members cost, but never below half of that. A wave of arrivals is therefore cut off as it comes, while a steady
turnover of short calls is charged what it really costs.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from thinvoice_shared.errors import BusyError
from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames, Seconds

MEMORY: Seconds = 3.0
PRICE_MEMORY: Frames = 2000
CROWD = 20
MOST_STRETCH = 4.0
"""One short batch that was preempted says little about the core."""


class _Rate:
    """The running mean, for a second, of an amount that accrues."""

    def __init__(self) -> None:
        self.mean = self.accrued = 0.0

    def settle(self, period: Seconds) -> None:
        self.mean, self.accrued = (self.mean * MEMORY + self.accrued) / (MEMORY + period), 0.0


class Kind:
    """Streams of one model that cost about the same: those with a grammar, or those without."""

    def __init__(self, frame_cost: Seconds) -> None:
        self.frame_cost = frame_cost
        self.streams = 0
        self._decoding, self._presence = _Rate(), _Rate()
        self._counted_at = time.monotonic()

    def load(self, streams: int) -> float:
        """That so many streams would make."""
        unmeasured = streams - self._presence.mean
        if unmeasured < 0:
            return self._decoding.mean * streams / self._presence.mean
        price = self.frame_cost * FRAMES_PER_SECOND
        if self._presence.mean >= CROWD:
            price = min(price, max(price / 2, self._decoding.mean / self._presence.mean))
        return self._decoding.mean + unmeasured * price

    def count(self, change: int) -> None:
        now = time.monotonic()
        self._presence.accrued += self.streams * (now - self._counted_at)
        self.streams, self._counted_at = self.streams + change, now

    def observe(self, spent: Seconds, frames: Frames) -> None:
        self._decoding.accrued += spent
        if frames:
            self.frame_cost += (spent - frames * self.frame_cost) / max(frames, PRICE_MEMORY)

    def settle(self, period: Seconds) -> None:
        self.count(0)
        self._decoding.settle(period)
        self._presence.settle(period)


class Admission:
    def __init__(self, kinds: Sequence[Kind], max_load: float) -> None:
        self._kinds = kinds
        self._max_load = max_load
        self._overhead = _Rate()
        self._start_period()

    def load(self, newcomer: Kind | None = None) -> float:
        return self._overhead.mean + sum(kind.load(kind.streams + (kind is newcomer)) for kind in self._kinds)

    @contextmanager
    def admit(self, kind: Kind) -> Iterator[None]:
        if self.load(kind) > self._max_load and any(other.streams for other in self._kinds):
            raise BusyError("the server is at full load: try again later")
        kind.count(+1)
        try:
            yield
        finally:
            kind.count(-1)

    def record_batch(self, elapsed: Seconds, cpu: Seconds, *, live: bool) -> None:
        self._decoding_cpu += cpu
        self._live_time += elapsed * live

    def measure(self) -> None:
        """Bring the running means up to date; about once a second."""
        other_cpu = time.process_time() - self._cpu_at_start - self._decoding_cpu
        # Live streams take the same part of it as of decoding, and a shared core stretches both alike.
        scale = self._live_time / self._decoding_cpu if self._decoding_cpu else 1.0
        self._overhead.accrued = other_cpu * min(scale, MOST_STRETCH)
        period = time.monotonic() - self._started
        self._overhead.settle(period)
        for kind in self._kinds:
            kind.settle(period)
        self._start_period()

    def _start_period(self) -> None:
        self._started, self._cpu_at_start = time.monotonic(), time.process_time()
        self._decoding_cpu = self._live_time = 0.0
