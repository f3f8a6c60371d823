"""Prometheus metrics for the whole server: the workers' tallies summed, and what its processes use."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http.server import ThreadingHTTPServer
from itertools import accumulate

import grpc
import psutil
from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric

from thinvoice_server.service.tally import DELAY_BOUNDS, Tally
from thinvoice_shared.frames import to_seconds


class _Collector:
    def __init__(self, tallies: Sequence[Tally], supervisor: psutil.Process) -> None:
        self._tallies = tallies
        self._supervisor = supervisor

    def _sum(self, field: str) -> int:
        return sum(getattr(tally, field) for tally in self._tallies)

    def collect(self) -> Iterator[Metric]:
        tallies, total = self._tallies, self._sum
        yield Gauge("thinvoice_workers", "Workers that are serving.", sum(t.heartbeat > 0 for t in tallies))
        yield Gauge("thinvoice_streams", "Open streams.", total("streams"))
        yield Gauge("thinvoice_load", "Share of time for live streams.", total("load") / len(tallies))
        yield Gauge("thinvoice_grammar_cache_bytes", "Compiled grammars kept.", total("grammar_bytes"))
        yield Counter("thinvoice_worker_deaths", "Workers that had to be replaced.", total("deaths"))
        yield Counter("thinvoice_grammars_compiled", "Misses of the cache.", total("grammars_compiled"))
        yield Counter("thinvoice_speech_seconds", "Speech decoded.", to_seconds(total("speech_frames")))
        yield Counter("thinvoice_received_bytes", "Request messages.", total("received_bytes"))

        finals = Counter("thinvoice_finals", "Utterances ended.", labels=["matched"])
        finals.add_metric(["true"], total("matches"))
        finals.add_metric(["false"], total("no_matches"))
        yield finals

        calls = Counter("thinvoice_calls", "Calls ended, by status.", labels=["code"])
        for code in grpc.StatusCode:
            calls.add_metric([code.name], sum(tally.calls[code.value[0]] for tally in tallies))
        yield calls

        counts = accumulate(map(sum, zip(*(tally.delays for tally in tallies), strict=True)))
        buckets = list(zip([*map(str, DELAY_BOUNDS), "+Inf"], counts, strict=True))
        yield Histogram(
            "thinvoice_delay_seconds", "A live packet's wait and decoding.", buckets, total("delay_sum")
        )
        yield from self._resources()

    def _resources(self) -> Iterator[Metric]:
        cpu, memory = 0.0, 0
        for process in (self._supervisor, *self._supervisor.children(recursive=True)):
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])  # its own and its dead children's
                usage = process.memory_full_info()
                memory += getattr(usage, "pss", usage.uss)
        yield Counter("thinvoice_cpu_seconds", "CPU time of all processes.", cpu)
        yield Gauge("thinvoice_memory_bytes", "Memory of all processes, shared pages counted once.", memory)


def export(listener: socket.socket, tallies: Sequence[Tally], supervisor_pid: int) -> None:
    """Answer scrapes for ever."""

    class Handler(MetricsHandler):
        registry = CollectorRegistry()
        timeout = 10

        def log_message(self, *_: object) -> None:
            pass

    Handler.registry.register(_Collector(tallies, psutil.Process(supervisor_pid)))
    server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()
