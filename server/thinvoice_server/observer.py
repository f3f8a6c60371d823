"""From one stream's packets to what the search consumes: runs of observations, and the silences between."""

from collections import deque
from typing import NamedTuple

import numpy as np

from thinvoice_server.acoustics.network import Network, NetworkRun
from thinvoice_shared.codec import Profile
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames
from thinvoice_shared.packet import Packet


class Stretch(NamedTuple):
    """Steps of the run of speech that began at `run_start`. With no observations, silence up to `frame`."""

    frame: Frames
    run_start: Frames
    observations: np.ndarray | None


class Observer:
    """Frames before `start` are dropped: a resumed stream's first packet may begin earlier."""

    def __init__(self, profile: Profile, network: Network, start: Frames) -> None:
        self.position = start
        """Frames consumed."""
        self.backlog: Frames = 0
        self.closed = False
        self._profile, self._network = profile, network
        self._packets: deque[Packet] = deque()
        self._expected: Frames | None = None
        self._run: NetworkRun | None = None
        self._run_start = self._next_step = start

    @property
    def waiting(self) -> bool:
        return bool(self._packets)

    def push(self, packet: Packet) -> None:
        if self.closed:
            raise InputError("a packet came after the end of the stream")
        if self._expected is None and packet.frame_offset > self.position:  # a stream may start anywhere
            self._packets.append(Packet(self.position, packet.frame_offset - self.position))
        elif self._expected not in (None, packet.frame_offset):
            raise InputError(
                f"a packet starts at frame {packet.frame_offset}, but frame {self._expected} is next"
            )
        self._expected = packet.end
        self.backlog += packet.frames if packet.payload else 0
        self._packets.append(packet)

    def take(self, budget: Frames) -> list[Stretch]:
        """Consume packets until about `budget` frames of speech are decoded."""
        stretches: list[Stretch] = []
        statics: list[np.ndarray] = []
        while self._packets and budget > 0:
            packet = self._packets.popleft()
            if packet.payload:
                self.backlog -= packet.frames
                decoded = self._profile.decode(packet.payload)
                if len(decoded) != packet.frames:
                    raise InputError(f"a packet claims {packet.frames} frames, but holds {len(decoded)}")
            if packet.end <= self.position:
                continue
            if packet.payload:
                if self._run is None:
                    self._run = NetworkRun(self._network)
                    self._run_start = self._next_step = self.position
                statics.append(decoded[self.position - packet.frame_offset :])
            else:
                stretches += self._observe(statics, last=True)
                stretches.append(Stretch(packet.end, packet.end, None))
            budget -= packet.frames if packet.payload else 1
            self.position = packet.end
        return stretches + self._observe(statics, last=self.closed and not self._packets)

    def _observe(self, statics: list[np.ndarray], *, last: bool) -> list[Stretch]:
        if self._run is None or not (statics or last):
            return []
        frames = np.concatenate(statics) if statics else np.empty((0, self._network.inputs), np.int16)
        statics.clear()
        stretch = Stretch(self._next_step, self._run_start, observations := self._run.feed(frames, last=last))
        self._next_step += len(observations) * self._network.step
        if last:
            self._run = None
        return [stretch] if len(observations) else []
