"""Decodes a worker's streams in batches, live ones first.

A stream is *live* while it has been decoded no faster than it could have been spoken, give or take a burst.
So an upload, or a device catching up after an outage, has the same claim as any live stream, and beyond that
gets only the time that nobody live wants. What the client says about itself plays no part.

Batches run on the event loop itself: a worker has one core, so a thread would add only locks and switches.
Each batch is cut to a few milliseconds by the measured cost of a frame, which bounds how long anything waits
behind it.
"""

import asyncio
import logging
import time

from thinvoice_server import recognition
from thinvoice_server.service.admission import Admission
from thinvoice_server.service.job import Job
from thinvoice_server.service.logs import log
from thinvoice_server.service.tally import Tally
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames, Seconds
from thinvoice_shared.results import Result

BATCH_TIME: Seconds = 0.020
GATHER_TIME: Seconds = 0.04
"""Live batches start at least this far apart, so that packets gather and share a batch's fixed costs."""
BREATH: Seconds = 0.001
"""Between batches: gRPC needs several passes of the event loop to move one message."""

LIVE_TURN: Frames = 64
LONGEST_TURN: Frames = 512
LIVE_SPEED = 1.25 * FRAMES_PER_SECOND
"""Frames a second that a stream may claim."""
LIVE_BURST: Seconds = 2.0
LEAST_CHARGE: Frames = 8
"""For a turn, so that a flood of empty packets is not live for ever."""


class Scheduler:
    def __init__(self, admission: Admission, tally: Tally) -> None:
        self._admission = admission
        self._tally = tally
        self._waiting: dict[Job, Seconds] = {}
        """Since when; oldest first."""
        self._work = asyncio.Event()

    def want_turn(self, job: Job) -> None:
        if job not in self._waiting:
            self._waiting[job] = time.monotonic()
            self._work.set()

    def forget(self, job: Job) -> None:
        job.end()
        self._waiting.pop(job, None)

    async def run(self) -> None:
        while True:
            while not self._waiting:
                self._work.clear()
                await self._work.wait()
            started = time.monotonic()
            live = [job for job in self._waiting if job.live_until <= started + LIVE_BURST]
            self._decode(live or list(self._waiting), live=bool(live))
            gathering = live and not self._waiting
            await asyncio.sleep(
                max(BREATH, started + GATHER_TIME - time.monotonic()) if gathering else BREATH
            )

    def _decode(self, candidates: list[Job], *, live: bool) -> None:
        batch, turn = _fill_batch(candidates, LIVE_TURN if live else LONGEST_TURN)
        backlogs = [job.stream.backlog for job in batch]
        started, cpu_started = time.monotonic(), time.thread_time()
        outcomes = _advance(batch, turn)
        now = time.monotonic()
        self._admission.record_batch(now - started, time.thread_time() - cpu_started, live=live)

        decoded = [  # a bad packet may claim any length
            0 if isinstance(outcome, ThinvoiceError) else backlog - job.stream.backlog
            for job, backlog, outcome in zip(batch, backlogs, outcomes, strict=True)
        ]
        frames_in_all = sum(decoded)
        self._tally.speech_frames += frames_in_all
        if live:
            batch[0].kind.observe(now - started, frames_in_all)
        for job, outcome, frames in zip(batch, outcomes, decoded, strict=True):
            since = self._waiting.pop(job)
            if live:
                job.live_until = max(job.live_until, now) + max(frames, LEAST_CHARGE) / LIVE_SPEED
                self._tally.count_delay(now - since)
            job.after_turn(outcome, frames)


def _fill_batch(candidates: list[Job], turn: Frames) -> tuple[list[Job], Frames]:
    """The first candidate and those of its kind that fit in the time, and the most frames to take of each."""
    kind = candidates[0].kind
    room = max(LIVE_TURN, int(BATCH_TIME / kind.frame_cost))
    turn = min(turn, room)
    batch = []
    for job in candidates:
        if job.kind is kind:
            batch.append(job)
            room -= max(min(job.stream.backlog, turn), LEAST_CHARGE)
            if room <= 0:
                break
    return batch, turn


def _advance(batch: list[Job], turn: Frames) -> list[list[Result] | ThinvoiceError]:
    try:
        return recognition.advance([job.stream for job in batch], turn)
    except Exception as fault:  # our bug, and the batch's state is now unknown; its clients will resume
        log("fault", logging.ERROR, fault)
        return [ThinvoiceError("the server failed while decoding; its log says where") for _ in batch]
