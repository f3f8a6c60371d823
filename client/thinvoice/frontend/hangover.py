"""The decision stage of the ES 202 050 voice activity detector: from active frames to speech flags."""

import numpy as np

from thinvoice.frontend.features import Flags

LOOK_AHEAD = 6  # frames
SHORT, LONG = 5, 23  # frames of hangover after a run of three active frames, and of four or more


class Hangover:
    """Flags a frame when a run of active frames lies just ahead of it, or ended a short while ago.

    If a run comes in the first quarter of a second, the standard distrusts its noise estimate and holds
    every later run for `long_after_early_speech` frames.
    """

    def __init__(self, long_after_early_speech: int = LONG) -> None:
        self._long_after_early_speech = long_after_early_speech
        self._ahead = np.empty(0, bool)
        self._frame = self._short = self._long = 0
        self._long_hangover = LONG

    def feed(self, active: Flags) -> Flags:
        """The flags of all frames whose next six are known."""
        active = np.concatenate([self._ahead, active])
        self._ahead = active[-LOOK_AHEAD:]
        if len(active) <= LOOK_AHEAD:
            return np.empty(0, bool)
        three = active[:-2] & active[1:-1] & active[2:]
        four = three[:-1] & three[1:]
        three_ahead = np.convolve(three, np.ones(5, bool), "valid")
        four_ahead = np.convolve(four, np.ones(4, bool), "valid")
        return np.array(list(map(self._decide, three_ahead.tolist(), four_ahead.tolist())))

    def _decide(self, three_ahead: bool, four_ahead: bool) -> bool:
        if four_ahead:
            self._long = self._long_hangover
            if self._frame <= 24:
                self._long_hangover = self._long_after_early_speech
        if three_ahead:
            self._short = SHORT
        else:
            self._short -= 1
            self._long -= 1
        self._frame += 1
        return self._short > 0 or self._long > 0
