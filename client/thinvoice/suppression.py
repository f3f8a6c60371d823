"""Silence suppression: which frames to send, and when to say how much silence has passed.

Missing speech costs far more than sending noise. So every frame that the front end flags is sent, with a
*lead-in* before it for weak onsets and a *hang-over* after it. A stretch of sent frames is a *run*.
"""

import numpy as np

from thinvoice.frontend.features import Features, Flags
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_shared.request import Timeouts

LEAD_IN: Frames = 15
HANG_OVER: Frames = 4
"""On top of the front end's own 230 ms."""

USUAL_TRAIL: Frames = 15
"""Nearly every run ends at least this long after its last word."""
COUNT_PERIOD: Frames = 6000


class Suppressor:
    """Widens the front end's flags into runs. Its answers lag by LEAD_IN frames."""

    def __init__(self) -> None:
        self._flags = np.zeros(HANG_OVER, bool)

    def feed(self, features: Features) -> Flags:
        """Whether to send each frame that can now be decided."""
        return self._widen(features.speech)

    def finish(self) -> Flags:
        return self._widen(np.zeros(LEAD_IN, bool))

    def _widen(self, flags: Flags) -> Flags:
        flags = np.concatenate([self._flags, flags])
        reach = HANG_OVER + LEAD_IN
        self._flags = flags[-reach:]
        flagged = np.append(0, flags.cumsum())
        return flagged[reach + 1 :] > flagged[: -reach - 1]


class CountSchedule:
    """The frames at which a count of silence is due: when it may cross a time-out, and otherwise seldom.

    The server measures silence from the end of the last word, which the client does not know. So a count
    goes out where the time-out nearly always has passed, and another where it is sure to have.
    """

    def __init__(self, timeouts: Timeouts) -> None:
        trailing = [to_frames(timeouts.complete) + 1, to_frames(timeouts.incomplete) + 1]
        self._longest = max(trailing)
        self._maximum = to_frames(timeouts.maximum) + 2 * LEAD_IN
        self._after_run = trailing + [timeout - USUAL_TRAIL for timeout in trailing]
        self._period = COUNT_PERIOD
        self._due: list[Frames] = []
        self._limits: list[Frames] = []
        if timeouts.no_input is not None:
            no_input = to_frames(timeouts.no_input) + 1
            self._period = min(self._period, max(no_input, USUAL_TRAIL))
            self._after_run += [timeout + no_input for timeout in trailing]
            self._due = [no_input]

    def run_sent(self, start: Frames, end: Frames) -> None:
        self._limits = [limit for limit in (*self._limits, start + self._maximum) if limit > end]
        self._due = [end + delay for delay in self._after_run]
        self._due += [limit for limit in self._limits if limit < end + self._longest]

    def next_after(self, frame: Frames) -> Frames:
        periodic = (frame // self._period + 1) * self._period
        return min([periodic, *(due for due in self._due if due > frame)])
