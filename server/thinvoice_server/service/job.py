"""One stream between its call and the scheduler: packets wait on one side and results on the other.

Both queues are bounded. When results are not being read the job stops taking turns, and when packets are not
being decoded the call stops reading, so gRPC's flow control holds back the client.
"""

import asyncio
from collections.abc import Callable, Sequence

from thinvoice_server.recognition import Stream
from thinvoice_server.service.admission import Kind
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_shared.frames import Frames
from thinvoice_shared.packet import Packet
from thinvoice_shared.results import Result
from thinvoice_shared.transport import ACKNOWLEDGE_EVERY

READ_AHEAD = 32
"""Packets: about 15 s of speech."""
MOST_UNSENT = 64
"""Results."""


class Job:
    def __init__(self, stream: Stream, kind: Kind, want_turn: Callable[["Job"], None]) -> None:
        self.stream = stream
        self.kind = kind
        self.speech_frames: Frames = 0
        self.live_until = 0.0
        """The scheduler's clock for this job."""
        self.ended = False
        self._want_turn = want_turn
        self._error: ThinvoiceError | None = None
        self._queued_packets = 0
        self._unsent: list[Result] = []
        self._acknowledged: Frames = 0
        self._news = asyncio.Event()
        self._caught_up = asyncio.Event()

    async def push(self, packets: Sequence[Packet]) -> None:
        self.stream.push(*packets)
        self._queued_packets += len(packets)
        self._go_on()
        if self._queued_packets >= READ_AHEAD:
            self._caught_up.clear()
            await self._caught_up.wait()

    def close(self) -> None:
        self.stream.close()
        self._go_on()

    def end(self, error: ThinvoiceError | None = None) -> None:
        if not self.ended:
            self.ended, self._error = True, error
            self._news.set()

    def after_turn(self, outcome: list[Result] | ThinvoiceError, frames: Frames) -> None:
        if isinstance(outcome, ThinvoiceError):
            self.end(outcome)
            return
        self.speech_frames += frames
        self._unsent += outcome
        if self._response_due:
            self._news.set()
        self._go_on()

    async def next_response(self) -> list[Result] | None:
        """Results, or none if only an acknowledgement is due. None once all is answered."""
        while not self._response_due:
            if self._error:
                raise self._error
            if self.ended:
                return None
            self._news.clear()
            await self._news.wait()
        results, self._unsent, self._acknowledged = self._unsent, [], self.speech_frames
        self._go_on()
        return results

    @property
    def _response_due(self) -> bool:
        return bool(self._unsent) or self.speech_frames - self._acknowledged >= ACKNOWLEDGE_EVERY

    def _go_on(self) -> None:
        if self.stream.finished:
            self.end()
        elif not self.stream.ready:
            self._queued_packets = 0
            self._caught_up.set()
        elif not self.ended and len(self._unsent) < MOST_UNSENT:
            self._want_turn(self)
