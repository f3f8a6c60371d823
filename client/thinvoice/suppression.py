"""Silence suppression: which frames to send, and when to say how much silence has passed.

Missing speech costs far more than sending noise. The front end's flag finds the louder syllables, and
already hangs over by 230 ms. In strong noise it misses the rest, so for a while after each flag a more
sensitive test also counts. A stretch of sent frames, with a *lead-in* before it, is a *run*.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from thinvoice.frontend.features import Features, Flags, Floats
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_shared.request import Timeouts

LEAD_IN: Frames = 20
LEAST_LEAD_IN: Frames = 5
"""A count waits this long, since speech that follows it cannot have its lead-in from before it."""
HANG_OVER: Frames = 2
FAINT_HANG_OVER: Frames = 20

SMOOTHING: Frames = 12
MEMORY: Frames = 200
"""Of the background, of the loudest speech, and of the last flag."""
FAINTEST = 1.25
"""In nepers of power over the background's minimum. Steady noise of any colour stays below it."""
SPEECH_RANGE = 6.0
"""What lies further below the loudest speech is its echo, or breath."""

USUAL_TRAIL: Frames = 21
"""Most runs end at least this long after their last word."""
COUNT_PERIOD: Frames = 6000

# From the statics back to the log power of four broad bands, each a quarter of the mel scale.
_COSINES = np.cos(np.pi * np.outer(np.arange(1, 13), np.arange(24) + 0.5) / 24) * 2 / 23
_BANDS = np.vstack([_COSINES.reshape(12, 4, 6).mean(axis=2), np.ones(4)])


class _Window:
    """Combines each frame of (..., frames) with those before it. The first stands in for the past."""

    def __init__(self, combine: np.ufunc, length: Frames) -> None:
        self._combine = combine
        self._length = length
        self._earlier: Floats | None = None

    def feed(self, new: Floats) -> Floats:
        earlier = new[..., :1].repeat(self._length - 1, axis=-1) if self._earlier is None else self._earlier
        joined = np.ascontiguousarray(np.concatenate([earlier, new], axis=-1))
        self._earlier = joined[..., 1 - self._length :]
        windows = as_strided(joined, (*new.shape, self._length), (*joined.strides, joined.itemsize))
        return self._combine.reduce(windows, axis=-1)


class _Hold:
    """True from a true frame until `frames` after it."""

    def __init__(self, frames: Frames, *, at_start: bool = False) -> None:
        self._frames = frames
        self._until = frames if at_start else -1  # counted from the next frame

    def feed(self, flags: Flags) -> Flags:
        index = np.arange(len(flags))
        until = np.maximum.accumulate(np.where(flags, index + self._frames, self._until))
        self._until = int(until[-1]) - len(flags)
        return until >= index


class SpeechDetector:
    """Says at once, for each frame, whether it is speech or its hang-over."""

    def __init__(self) -> None:
        self._smoothed = _Window(np.add, SMOOTHING)
        self._background = _Window(np.minimum, MEMORY)
        self._loudest = _Window(np.maximum, MEMORY)
        self._alert = _Hold(MEMORY, at_start=True)
        self._flag_hang_over = _Hold(HANG_OVER)
        self._faint_hang_over = _Hold(FAINT_HANG_OVER)

    def feed(self, features: Features) -> Flags:
        if not len(features):
            return features.speech
        # Rounded to integers, sums are exact, and so the same for any chunking.
        bands = np.rint(np.einsum("fs,sb->bf", features.statics, _BANDS) * 256)
        levels = self._smoothed.feed(bands) / (256 * SMOOTHING)
        excess = (levels - self._background.feed(levels)).max(axis=0)
        threshold = np.maximum(self._loudest.feed(excess) - SPEECH_RANGE, FAINTEST)
        faint = (excess > threshold) & self._alert.feed(features.speech)
        return self._flag_hang_over.feed(features.speech) | self._faint_hang_over.feed(faint)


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
