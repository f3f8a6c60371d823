"""From frames and their speech flags to packets: runs are coded, and silence is counted.

A *run* is a stretch of sent frames, with a *lead-in* before it.
"""

from itertools import pairwise

import numpy as np

from thinvoice.frontend.features import Flags
from thinvoice_shared.codec import BLOCK_FRAMES, PACKET_FRAMES, STATICS, Profile
from thinvoice_shared.codec.profile import Floats
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Timeouts

LEAD_IN: Frames = 20
LEAST_LEAD_IN: Frames = 5
"""A count waits this long, since speech that follows it cannot have its lead-in from before it."""
USUAL_TRAIL: Frames = 21
"""Most runs end at least this long after their last word."""
COUNT_PERIOD: Frames = 6000

TOO_SHORT_TO_JUDGE: Frames = 60  # such a stream may be one vowel, with no background to tell it from


class Packer:
    """Each message costs as much as a packet's payload, so packets that can share one do.

    A pause ends its run only when the first count is due, and the count before a run waits for the run's first packet.
    """

    def __init__(self, profile: Profile, timeouts: Timeouts) -> None:
        self.position: Frames = 0
        self._profile = profile
        self._schedule = _CountSchedule(timeouts)
        self._statics = np.empty((0, STATICS))
        self._first: Frames = 0  # the frame that _statics begins with
        self._waiting = np.empty(0, bool)  # the flags from _now on, until the profile has its margin
        self._now: Frames = 0
        self._run_start: Frames | None = None
        self._speech_end: Frames = 0

    def feed(self, statics: Floats, speech: Flags) -> list[Packet]:
        self._statics = np.concatenate([self._statics, statics])
        self._waiting = np.concatenate([self._waiting, speech])
        return self._advance(len(self._waiting) - self._profile.margin)

    def finish(self) -> list[Packet]:
        packets = self._advance(len(self._waiting))
        if not self._speech_end and self._now <= TOO_SHORT_TO_JUDGE and not self.position:
            self._run_start = 0
            packets += self._speech(0)
        return packets + self._end_run(self._now) + self._count_to(self._now)

    def _advance(self, frames: Frames) -> list[Packet]:
        if frames <= 0:
            return []
        speech, self._waiting = self._waiting[:frames], self._waiting[frames:]
        packets = []
        for start, stop in pairwise([0, *(np.flatnonzero(speech[1:] != speech[:-1]) + 1).tolist(), frames]):
            packets += self._speech(stop - start) if speech[start] else self._silence(stop - start)
        keep = max(self._now - 2 * PACKET_FRAMES, self._first)  # an open packet, a pause and a margin
        self._statics, self._first = self._statics[keep - self._first :], keep
        return packets

    def _speech(self, frames: Frames) -> list[Packet]:
        if self._run_start is None:
            self._run_start = max(self._now - LEAD_IN, self.position)
        self._speech_end = self._now = self._now + frames
        packets = []
        while (start := max(self.position, self._run_start)) + PACKET_FRAMES <= self._now:
            packets += self._code(start, start + PACKET_FRAMES)
        return packets

    def _silence(self, frames: Frames) -> list[Packet]:
        if self._run_start is not None and self._speech_end == self._now:
            self._schedule.pause(self._run_start, self._now)
        self._now += frames
        packets = []
        while (
            due := self._schedule.next_after(max(self.position, self._speech_end))
        ) + LEAST_LEAD_IN <= self._now:
            packets += self._end_run(due) + self._count_to(due)
        return packets

    def _end_run(self, limit: Frames) -> list[Packet]:
        if self._run_start is None:
            return []
        start, self._run_start = max(self.position, self._run_start), None
        # A block costs the same however much of it is used, so the hang-over fills it.
        end = min(self._speech_end + (start - self._speech_end) % BLOCK_FRAMES, limit)
        return self._code(start, end) if start < end else []

    def _code(self, start: Frames, end: Frames) -> list[Packet]:
        rows = np.arange(start - self._profile.margin, end + self._profile.margin) - self._first
        payload = self._profile.encode(self._statics.take(rows, axis=0, mode="clip"))
        packets = [*self._count_to(start), Packet(start, end - start, payload)]
        self.position = end
        return packets

    def _count_to(self, end: Frames) -> list[Packet]:
        start, self.position = self.position, end
        return [Packet(start, end - start)] if start < end else []


class _CountSchedule:
    """The frames at which a count of silence is due: when it may cross a time-out, and otherwise seldom.

    The server measures silence from the end of the last word, which the client does not know. So a count
    goes out where the time-out has usually passed, and another where it is sure to have.
    """

    def __init__(self, timeouts: Timeouts) -> None:
        self._trailing = [to_frames(timeouts.complete) + 1, to_frames(timeouts.incomplete) + 1]
        self._maximum = to_frames(timeouts.maximum) + 2 * LEAD_IN
        self._no_input = [] if timeouts.no_input is None else [to_frames(timeouts.no_input) + 1]
        # A later run may hold no word, or go on with the same utterance, so these two outlast it.
        self._no_inputs = set(self._no_input)
        self._maxima: set[Frames] = set()
        self._due = set(self._no_input)

    def pause(self, run_start: Frames, frame: Frames) -> None:
        """The run that began at `run_start` may have ended at `frame`."""
        sure = [frame + timeout for timeout in self._trailing]
        usual = [max(due - USUAL_TRAIL, frame + 1) for due in sure]
        self._no_inputs = {due for due in self._no_inputs if due > frame}
        self._no_inputs |= {due + timeout for due in sure for timeout in self._no_input}
        self._maxima = {due for due in (*self._maxima, run_start + self._maximum) if due > frame}
        maxima = (due for due in self._maxima if due < max(sure))
        self._due = {min(frame + LEAD_IN, *usual), *usual, *sure, *self._no_inputs, *maxima}

    def next_after(self, frame: Frames) -> Frames:
        periodic = (frame // COUNT_PERIOD + 1) * COUNT_PERIOD
        return min([periodic, *(due for due in self._due if due > frame)])
