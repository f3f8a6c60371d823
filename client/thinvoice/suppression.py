"""Silence suppression: which frames to send.

Missing speech costs far more than sending noise. A small network gives the odds of speech. Fair odds make
the detector *alert* for a while, and then poor odds suffice, which keeps weak syllables in noise. A stream
starts alert.
"""

import numpy as np

from thinvoice.frontend.features import Features, Flags
from thinvoice.speech_classifier import STEP, Cues, log_odds
from thinvoice_shared.frames import Frames

HANG_OVER: Frames = 16
ALERT: Frames = 200

FAIR_ODDS, POOR_ODDS = -0.75, -2.0  # natural logarithms
FAINT_ENERGY, MOST_DOUBT = 14.0, 2.0
"""Speech is seldom this faint, about -50 dBFS. Each neper less raises the fair odds by one, up to a limit."""


class _Hold:
    """True from a true step until `frames` after it."""

    def __init__(self, frames: Frames, *, at_start: bool = False) -> None:
        self._steps = frames // STEP
        self._until = self._steps if at_start else -1  # counted from the next step

    def feed(self, flags: Flags) -> Flags:
        index = np.arange(len(flags))
        until = np.maximum.accumulate(np.where(flags, index + self._steps, self._until))
        self._until = int(until[-1]) - len(flags)
        return until >= index


class SpeechDetector:
    """Says at once, for each frame, whether it is speech or its hang-over, by the last whole step."""

    def __init__(self) -> None:
        self._cues = Cues()
        self._alert = _Hold(ALERT, at_start=True)
        self._hang_over = _Hold(HANG_OVER)
        self._unfinished = Features.join([])
        self._latest = np.zeros(1, bool)

    def feed(self, features: Features) -> Flags:
        first = len(self._unfinished)
        joined = Features.join([self._unfinished, features])
        whole = len(joined) // STEP * STEP
        verdicts = np.concatenate([self._latest, self._judge(joined[:whole])]) if whole else self._latest
        self._unfinished, self._latest = joined[whole:], verdicts[-1:]
        return verdicts.repeat(STEP)[first + 1 : len(joined) + 1]

    def _judge(self, features: Features) -> Flags:
        odds = log_odds(self._cues.feed(features))
        energy = features.statics[:, -1].reshape(-1, STEP).max(axis=1)
        alert = self._alert.feed(odds > FAIR_ODDS + (FAINT_ENERGY - energy).clip(0, MOST_DOUBT))
        return self._hang_over.feed(alert & (odds > POOR_ODDS))
