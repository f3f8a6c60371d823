"""Makes up for what an analyser assumes about the two ends of a stream.

It takes the first 100 ms for noise, and holds back its last frames for ever. So `FrontEnd` listens to
the opening of the audio, plays the analyser the quietest part of that first, and mirrors the end.
"""

import numpy as np
from numpy.typing import ArrayLike

from thinvoice.frontend.features import Analyser, Features, Floats
from thinvoice.frontend.framing import sliding
from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames

OPENING: Frames = 40  # held back, once, to look for noise in; less than a packet
LEAD_IN: Frames = 12
TAIL: Frames = 14  # more than any analyser holds back
BATCH: Frames = 200  # analysed at once, so that memory is bounded and the arrays stay in the cache

PIECE: Frames = 2  # over which loudness is measured
STEADY_RANGE = 4.0  # noise keeps its power within this ratio for the length of a lead-in; speech seldom does
UNHEARD_NOISE = 0.25  # amplitude of the lead-in against the quietest piece, when that may be speech


class FrontEnd:
    """Streams features that cover all of the audio: frame m starts at m × 10 ms.

    >>> from thinvoice.frontend import FRONT_ENDS
    >>> len(FRONT_ENDS["wideband"]().whole(np.zeros(16000)))
    100
    """

    def __init__(self, analyser: Analyser) -> None:
        self.sample_rate = analyser.sample_rate
        self._analyser = analyser
        self._shift = self.sample_rate // FRAMES_PER_SECOND
        self._recent = np.empty(0)  # the opening while it is held back, then the latest samples
        self._started = False
        self._offset = 0.0  # the opening's mean, taken off all samples so that no filter has to settle
        self._samples = 0
        self._next_frame: Frames = -LEAD_IN

    def feed(self, samples: ArrayLike) -> Features:
        """The frames that mono `samples`, on the 16-bit scale and at `sample_rate`, complete."""
        samples = np.asarray(samples)
        self._samples += len(samples)
        lead_in = np.empty(0)
        if not self._started:
            samples = self._recent = np.concatenate([self._recent, samples])
            if len(samples) < OPENING * self._shift:
                return Features.join([])
            lead_in = self._start(samples[: OPENING * self._shift])
        tail = TAIL * self._shift
        self._recent = np.concatenate([self._recent, samples[-tail:]])[-tail:]
        return self._analyse(np.concatenate([lead_in, samples]) if len(lead_in) else samples)

    def finish(self) -> Features:
        """The remaining frames, up to the one in which the audio ends."""
        missing = -(-self._samples // self._shift) - max(self._next_frame, 0)
        if missing <= 0:
            return Features.join([])
        ending = np.pad(self._recent, (0, TAIL * self._shift), "symmetric")
        if self._started:
            return self._analyse(ending[len(self._recent) :])[:missing]
        return self._analyse(np.concatenate([self._start(self._recent), ending]))[:missing]

    def whole(self, samples: ArrayLike) -> Features:
        """All the frames of a stream that holds nothing else."""
        return Features.join([self.feed(samples), self.finish()])

    def _start(self, opening: Floats) -> Floats:
        """The lead-in."""
        self._started, self._offset = True, float(opening.mean())
        return _lead_in(opening - self._offset, self._shift) + self._offset

    def _analyse(self, samples: Floats) -> Features:
        batch = BATCH * self._shift
        pieces = (samples[start : start + batch] for start in range(0, len(samples), batch))
        centred = (np.subtract(piece, self._offset, dtype=np.float64) for piece in pieces)
        features = Features.join([self._analyser.feed(piece).merge_energy() for piece in centred])
        lead_in_left = max(-self._next_frame, 0)
        self._next_frame += len(features)
        return features[lead_in_left:]


def _lead_in(opening: Floats, shift: int) -> Floats:
    """The quietest steady stretch of `opening`, or else an echo of its quietest moment, fainter still."""
    size, count = PIECE * shift, LEAD_IN // PIECE
    if len(opening) < count * size:
        opening = np.pad(opening, (0, count * size - len(opening)))
    pieces = opening[: len(opening) // size * size].reshape(-1, size)
    power = np.square(np.diff(pieces)).sum(axis=1)  # differences, so that rumble does not count
    loudest = sliding(np.maximum, power, count)
    first = int(loudest.argmin())
    if loudest[first] <= STEADY_RANGE * power.min():
        return pieces[first : first + count].ravel()
    return UNHEARD_NOISE * np.pad(pieces[power.argmin()], (0, (count - 1) * size), "symmetric")
