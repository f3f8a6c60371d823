"""A worker's numbers, in memory that the supervisor and the metrics exporter can read."""

import ctypes
import mmap
from bisect import bisect_left

import grpc

from thinvoice_shared.frames import Seconds

DELAY_BOUNDS: tuple[Seconds, ...] = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1.0, 5.0)


class Tally(ctypes.Structure):
    """Written by one worker, so it needs no lock. A replacement carries on with the counts."""

    _fields_ = (
        ("heartbeat", ctypes.c_double),  # time.monotonic(); 0 while no worker is serving
        ("load", ctypes.c_double),
        ("streams", ctypes.c_int64),
        ("grammar_bytes", ctypes.c_int64),
        ("deaths", ctypes.c_int64),
        ("grammars_compiled", ctypes.c_int64),
        ("speech_frames", ctypes.c_int64),
        ("received_bytes", ctypes.c_int64),
        ("matches", ctypes.c_int64),
        ("no_matches", ctypes.c_int64),
        ("calls", ctypes.c_int64 * len(grpc.StatusCode)),
        ("delays", ctypes.c_int64 * (len(DELAY_BOUNDS) + 1)),
        ("delay_sum", ctypes.c_double),
    )

    def count_delay(self, delay: Seconds) -> None:
        self.delays[bisect_left(DELAY_BOUNDS, delay)] += 1
        self.delay_sum += delay

    def count_death(self) -> None:
        self.deaths += 1
        self.heartbeat = self.load = 0.0
        self.streams = self.grammar_bytes = 0


def shared_tallies(count: int) -> list[Tally]:
    """Tallies that forked processes share."""
    return list((Tally * count).from_buffer(mmap.mmap(-1, count * ctypes.sizeof(Tally))))
