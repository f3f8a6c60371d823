"""Silence suppression: which frames to send, and when to say how much silence has passed.

Missing speech costs far more than sending noise. A small network gives the odds of speech. Fair odds make
the detector *alert* for a while, and then poor odds suffice, which keeps weak syllables in noise. A stream
starts alert. A stretch of sent frames, with a *lead-in* before it, is a *run*.
"""

import numpy as np

from thinvoice.frontend.features import Features, Flags
from thinvoice.speech_classifier import STEP, Cues, log_odds
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_shared.request import Timeouts

LEAD_IN: Frames = 20
LEAST_LEAD_IN: Frames = 5
"""A count waits this long, since speech that follows it cannot have its lead-in from before it."""
HANG_OVER: Frames = 16
ALERT: Frames = 200

FAIR_ODDS, POOR_ODDS = -0.75, -2.0  # natural logarithms
FAINT_ENERGY, MOST_DOUBT = 14.0, 2.0
"""Speech is seldom this faint, about -50 dBFS. Each neper less raises the fair odds by one, up to a limit."""

USUAL_TRAIL: Frames = 21
"""Most runs end at least this long after their last word."""
COUNT_PERIOD: Frames = 6000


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


class CountSchedule:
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
