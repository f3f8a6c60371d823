"""Plays clips at a server as a fleet of devices would.

Each of N lines plays one clip after another, each on a new connection. The timetable is fixed beforehand and
never waits for the server, and latency counts from when a packet was due, so a slow server cannot lighten its
own load.
"""

import asyncio
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import grpc

from thinvoice_shared import wire
from thinvoice_shared.frames import Seconds
from thinvoice_shared.request import Request
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_train.loadtest.clips import Clip
from thinvoice_train.loadtest.target import Target

STREAMING_RECOGNIZE = "/thinvoice.v1.Recognizer/StreamingRecognize"
TICK: Seconds = 0.02
PATIENCE: Seconds = 10.0
"""For the last answers, after a clip has been sent."""


@dataclass
class Observations:
    """Each time is kept with the moment, from the start of the trial, that it belongs to."""

    endings: Counter[str] = field(default_factory=Counter)
    """Streams by how they ended: a gRPC status, or WRONG for finals unlike the solo decode's."""
    latencies: list[tuple[Seconds, Seconds]] = field(default_factory=list)
    """Last packet due to final received."""
    speech_latencies: list[tuple[Seconds, Seconds]] = field(default_factory=list)
    """End of speech to final received."""
    lateness: list[tuple[Seconds, Seconds]] = field(default_factory=list)
    """Of our own clock."""
    audio_seconds: Seconds = 0.0
    sent_bytes: int = 0
    received_bytes: int = 0


def timetable(
    clips: Sequence[Clip], lines: int, ramp: Seconds, end: Seconds
) -> Iterator[tuple[Seconds, Clip]]:
    chance = random.Random(0)
    for _ in range(lines):
        start = chance.uniform(0, ramp)
        while start < end:
            clip = chance.choice(clips)
            yield start, clip.until(end - start)
            start += clip.seconds


class Traffic:
    def __init__(self, target: Target, request: Request) -> None:
        self.seen = Observations()
        self._dialer = target.dialer
        self._by_hash, self._in_full = (
            pb.StreamingRecognizeRequest(
                config=wire.request_to_message(request, by_hash=by_hash)
            ).SerializeToString()
            for by_hash in (True, False)
        )
        self._loop = asyncio.get_running_loop()
        self._origin = self._loop.time()

    @property
    def _now(self) -> Seconds:
        return self._loop.time() - self._origin

    async def play(self, plays: Iterator[tuple[Seconds, Clip]]) -> None:
        metronome = asyncio.create_task(self._keep_time())
        async with asyncio.TaskGroup() as streams:
            for start, clip in sorted(plays, key=lambda play: play[0]):
                await self._wait_until(start)
                streams.create_task(self._stream(start, clip))
        metronome.cancel()

    async def _keep_time(self) -> None:
        """Ticks that depend on nothing but this process, so their lateness is not the server's."""
        for tick in itertools.count():
            await self._wait_until(moment := tick * TICK)
            self.seen.lateness.append((moment, self._now - moment))

    async def _wait_until(self, moment: Seconds) -> None:
        if moment > self._now:
            await asyncio.sleep(moment - self._now)

    async def _stream(self, start: Seconds, clip: Clip) -> None:
        async with self._dialer.connect(grpc.aio) as channel:
            ending = await self._call(channel, self._by_hash, start, clip)
            if ending == "NOT_FOUND":
                ending = await self._call(channel, self._in_full, start, clip)
        self.seen.endings[ending] += 1

    async def _call(self, channel: grpc.aio.Channel, config: bytes, start: Seconds, clip: Clip) -> str:
        method = channel.stream_stream(STREAMING_RECOGNIZE)
        call = method(metadata=self._dialer.metadata, timeout=clip.seconds + PATIENCE)
        sending = None
        try:
            await call.write(config)
            await call.read()  # packets wait for the verdict: a write that crosses a refusal would hide it
            self.seen.sent_bytes += len(config)
            sending = asyncio.create_task(self._send(call, start, clip))
            return "OK" if await self._finals_are_right(call, start, clip) else "WRONG"
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            return (await call.code()).name
        finally:
            call.cancel()
            if sending:
                sending.cancel()

    async def _send(self, call: grpc.aio.StreamStreamCall, start: Seconds, clip: Clip) -> None:
        sent_until = 0.0
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the reader says how the call ended
            for due, message in clip.messages:
                await self._wait_until(start + due)
                await call.write(message)
                self.seen.sent_bytes += len(message)
                self.seen.audio_seconds += due - sent_until
                sent_until = due
            await self._wait_until(start + clip.seconds)
            self.seen.audio_seconds += clip.seconds - sent_until
            await call.done_writing()

    async def _finals_are_right(self, call: grpc.aio.StreamStreamCall, start: Seconds, clip: Clip) -> bool:
        """A clip that was cut short may end with finals that the solo decode did not have."""
        expected = iter(clip.finals)
        while (received := await call.read()) is not grpc.aio.EOF:
            now = self._now
            self.seen.received_bytes += len(received)
            for result in pb.StreamingRecognizeResponse.FromString(received).results:
                if not result.is_final:
                    continue
                final = next(expected, None)
                if final is None and not clip.whole:
                    continue
                if final is None or result != final.message:
                    return False
                due = start + final.due
                self.seen.latencies.append((due, now - due))
                if final.speech_end is not None:
                    self.seen.speech_latencies.append((due, now - start - final.speech_end))
        return next(expected, None) is None
