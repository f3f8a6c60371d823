"""The decision stage of the ES 202 050 voice activity detector: from active frames to speech flags."""

import numpy as np

from thinvoice.frontend.features import Flags
from thinvoice.frontend.framing import sliding

LOOK_AHEAD = 6  # frames
EARLY = 25  # frames
SHORT, LONG = 5, 23  # frames of hangover after a run of three active frames, and of four or more


class Hangover:
    """Flags a frame when a run of active frames lies just ahead of it, or ended a short while ago.

    If a run comes in the first quarter of a second, the standard distrusts its noise estimate and holds
    every later run for `long_after_early_speech` frames.
    """

    def __init__(self, long_after_early_speech: int = LONG) -> None:
        self._long_after_early_speech = long_after_early_speech
        self._ahead = np.empty(0, bool)
        self._frame = self._left = 0
        self._heard_early = False

    def feed(self, active: Flags) -> Flags:
        """The flags of all frames whose next six are known."""
        active = np.concatenate([self._ahead, active])
        self._ahead = active[-LOOK_AHEAD:]
        if len(active) <= LOOK_AHEAD:
            return np.empty(0, bool)
        three = active[:-2] & active[1:-1] & active[2:]
        four = three[:-1] & three[1:]
        three_ahead, four_ahead = sliding(np.logical_or, three, 5), sliding(np.logical_or, four, 4)
        long = np.full(len(four_ahead), self._long_after_early_speech if self._heard_early else LONG)
        if len(early := np.flatnonzero(four_ahead[: max(0, EARLY - self._frame)])):
            long[early[0] + 1 :], self._heard_early = self._long_after_early_speech, True
        clock = np.cumsum(~three_ahead)  # a hangover runs down only while no run lies ahead
        ends = np.where(three_ahead, clock + np.where(four_ahead, long, SHORT), 0)
        left = np.maximum.accumulate(np.maximum(ends, self._left)) - clock
        self._frame, self._left = self._frame + len(left), int(left[-1])
        return left > 0
