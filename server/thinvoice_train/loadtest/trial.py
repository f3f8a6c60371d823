"""One load held for a while, and the search for the greatest that a server bears."""

import asyncio
import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thinvoice_shared.frames import Seconds
from thinvoice_shared.request import Request
from thinvoice_train.loadtest.clips import Clip
from thinvoice_train.loadtest.target import Target
from thinvoice_train.loadtest.traffic import Traffic, timetable

RAMP: Seconds = 10
"""Lines start within this time, which is left out of the latencies and the CPU."""
MOST_LATENESS: Seconds = 0.05
MOST_OWN_CPU = 0.85
"""Past either of these the generator, not the server, may be what is measured."""
CAPACITY_PRECISION = 0.1


@dataclass(frozen=True)
class Percentiles:
    p50: Seconds
    p95: Seconds
    p99: Seconds
    count: int


@dataclass(frozen=True)
class Trial:
    streams: int
    endings: dict[str, int]
    latency: Percentiles | None
    """Last packet sent to final received. None if no final came."""
    speech_latency: Percentiles | None
    """End of speech to final received."""
    bits_up: float
    bits_down: float
    """Messages alone, for a second of a stream."""
    server_cores: float | None
    server_cpu_per_audio_second: float | None
    server_memory_bytes: float | None
    generator_cores: float
    generator_lateness: Seconds
    """p99."""

    @property
    def refused(self) -> int:
        return self.endings.get("RESOURCE_EXHAUSTED", 0)

    @property
    def failed(self) -> int:
        """Streams with wrong finals or an error other than refusal."""
        return sum(self.endings.values()) - self.endings.get("OK", 0) - self.refused

    @property
    def generator_bound(self) -> bool:
        return self.generator_lateness > MOST_LATENESS or self.generator_cores > MOST_OWN_CPU

    def bearable(self, p99: Seconds) -> bool:
        return not self.refused and not self.failed and self.latency is not None and self.latency.p99 <= p99


def run_trial(
    target: Target,
    request: Request,
    clips: Sequence[Clip],
    streams: int,
    seconds: Seconds,
    ramp: Seconds = RAMP,
) -> Trial:
    gc.freeze()  # a full collection of all that is loaded would pause the sending
    try:
        return asyncio.run(_run(target, request, clips, streams, seconds, ramp))
    finally:
        gc.unfreeze()


async def _run(
    target: Target, request: Request, clips: Sequence[Clip], streams: int, seconds: Seconds, ramp: Seconds
) -> Trial:
    traffic = Traffic(target, request)
    seen = traffic.seen

    async def readings(after: Seconds) -> dict[str, float]:
        await asyncio.sleep(after)
        own = {"time": time.monotonic(), "own_cpu": time.process_time(), "audio": seen.audio_seconds}
        return own | await asyncio.to_thread(target.metrics)

    playing = traffic.play(timetable(clips, streams, ramp, ramp + seconds))
    first, last, _ = await asyncio.gather(readings(ramp), readings(ramp + seconds), playing)
    spent = {name: last[name] - first[name] for name in first}
    cpu = spent.get("thinvoice_cpu_seconds_total")
    lateness = _percentiles(seen.lateness, ramp)
    return Trial(
        streams=streams,
        endings=dict(seen.endings),
        latency=_percentiles(seen.latencies, ramp),
        speech_latency=_percentiles(seen.speech_latencies, ramp),
        bits_up=8 * seen.sent_bytes / (seen.audio_seconds or np.inf),
        bits_down=8 * seen.received_bytes / (seen.audio_seconds or np.inf),
        server_cores=None if cpu is None else cpu / spent["time"],
        server_cpu_per_audio_second=cpu / spent["audio"] if cpu is not None and spent["audio"] else None,
        server_memory_bytes=last.get("thinvoice_memory_bytes"),
        generator_cores=spent["own_cpu"] / spent["time"],
        generator_lateness=lateness.p99 if lateness else 0.0,
    )


def _percentiles(timed: list[tuple[Seconds, Seconds]], since: Seconds) -> Percentiles | None:
    values = [value for moment, value in timed if moment >= since]
    if not values:
        return None
    p50, p95, p99 = np.percentile(values, [50, 95, 99], method="higher").tolist()
    return Percentiles(p50, p95, p99, len(values))


def find_capacity(bears: Callable[[int], bool], start: int) -> int:
    """The most streams borne, to within a tenth: double until a trial fails, then bisect."""
    borne, too_many = 0, start
    while bears(too_many):
        borne, too_many = too_many, 2 * too_many
    while too_many - borne > max(1, CAPACITY_PRECISION * borne):
        middle = (borne + too_many) // 2
        borne, too_many = (middle, too_many) if bears(middle) else (borne, middle)
    return borne
