"""The packets that a stream may still have to send.

A packet is *held* until a final makes it needless. Within one call it is first *unsent*, then *in flight*
until the server's position passes it; a new call makes every held packet unsent again. Only speech counts
against the bounds: a run of silence is one packet however long it is.
"""

from collections import deque
from typing import NamedTuple

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, Seconds, to_frames
from thinvoice_shared.packet import Packet
from thinvoice_shared.results import Span
from thinvoice_shared.transport import REPLAY_WINDOW


class _Held(NamedTuple):
    packet: Packet
    since: Seconds


def _speech(packet: Packet) -> Frames:
    return packet.frames if packet.payload else 0


def _silence(start: Frames, end: Frames) -> Packet:
    return Packet(start, end - start)


class ReplayBuffer:
    def __init__(self, limit: Seconds) -> None:
        self.end: Frames = 0
        self.speech: Frames = 0
        """How much is held."""
        self._limit = limit
        self._held: deque[_Held] = deque()
        self._in_flight: deque[Packet] = deque()
        self._sent_until: Frames = 0
        self._next = 0  # index of the first held packet that ends after _sent_until

    def add(self, packet: Packet, now: Seconds) -> None:
        if packet.frame_offset != self.end or packet.frames <= 0:
            raise InputError(
                f"a packet has frames {packet.frame_offset} to {packet.end}; the stream is at {self.end}"
            )
        self.end = packet.end
        self.speech += _speech(packet)
        if self._held and not packet.payload and not self._held[-1].packet.payload:
            packet = _silence(self._held.pop().packet.frame_offset, packet.end)
            self._next = min(self._next, len(self._held))
        self._held.append(_Held(packet, now))

    def shed(self, now: Seconds) -> list[Span]:
        """Turn the oldest speech into silence while too much is held, and say which."""
        dropped = []
        while self.speech > to_frames(self._limit):
            oldest = next(held for held in self._held if held.packet.payload)
            if now - oldest.since < self._limit:
                break
            start, end = self._held[0].packet.frame_offset, oldest.packet.end
            self.release(end)
            self._held.appendleft(_Held(_silence(start, end), now))
            self._next += end <= self._sent_until
            dropped.append(Span(oldest.packet.frame_offset, end))
        return dropped

    def release(self, frame: Frames) -> None:
        """Forget the packets that end by this frame."""
        while self._held and self._held[0].packet.end <= frame:
            self.speech -= _speech(self._held.popleft().packet)
            self._next = max(0, self._next - 1)

    def rewind(self) -> None:
        """Start a new call."""
        self._next = self._sent_until = 0
        self._in_flight.clear()

    def acknowledge(self, position: Frames) -> None:
        while self._in_flight and self._in_flight[0].end <= position:
            self._in_flight.popleft()

    def take(self, most: int) -> list[Packet]:
        """The next packets that the window allows."""
        packets: list[Packet] = []
        while self.unsent and not self.window_full and len(packets) < most:
            packet = self._held[self._next].packet
            if packet.frame_offset < self._sent_until:  # a silence that has grown since it was sent
                packet = _silence(self._sent_until, packet.end)
            if packet.payload:
                self._in_flight.append(packet)
            packets.append(packet)
            self._sent_until = packet.end
            self._next += 1
        return packets

    @property
    def unsent(self) -> int:
        """A count of packets."""
        return len(self._held) - self._next

    @property
    def window_full(self) -> bool:
        return sum(packet.frames for packet in self._in_flight) >= REPLAY_WINDOW
