"""The measurement stage of the ES 202 050 voice activity detector: which blocks look like speech."""

import numpy as np

from thinvoice.frontend.features import Flags
from thinvoice.frontend.framing import Delay
from thinvoice.frontend.wiener import FirstPass

LEARNING = 15  # up to this block, a tracker follows its measure's maximum


class ActivityMeasures:
    """Three measures of the first stage's Wiener gains, each against its usual value in noise."""

    def __init__(self) -> None:
        self._whole_band = _WholeBandTracker(near=0.75, far=0.5, threshold=1.65)
        self._low_bands = _Tracker(near=0.75, far=0.5, threshold=3.25)
        self._variance = _Tracker(near=0.85, far=0.25, threshold=1.65)
        self._low_gain = Delay(1, 1)

    def feed(self, first: FirstPass) -> Flags:
        """(blocks, 4): whether each measure fires, and whether the energy detector does."""
        low_gain = self._low_gain.extend(first.band_gains[:, 1:4].mean(axis=1, keepdims=True))[:, 0]
        measures = [
            (self._whole_band, np.square(first.band_gains.sum(axis=1)) - 3),
            (self._low_bands, 0.75 * low_gain[1:] + 0.25 * low_gain[:-1]),
            (self._variance, first.gains[:, :64].var(axis=1)),
        ]
        fired = [list(map(tracker.fires, values.tolist())) for tracker, values in measures]
        return np.array([*fired, first.sustained], bool).T


class _Tracker:
    """Follows values between `near` and 1.5 times its own quickly, and values below `far` times slowly."""

    def __init__(self, near: float, far: float, threshold: float) -> None:
        self._near, self._far, self._threshold = near, far, threshold
        self._usual = 0.0
        self._t = 0

    def fires(self, value: float) -> bool:
        self._t += 1
        if self._t < LEARNING:
            self._learn(value)
        if self._near * self._usual < value < 1.5 * self._usual:
            self._usual = 0.8 * self._usual + 0.2 * value
        if value <= self._far * self._usual:
            self._usual = 0.97 * self._usual + 0.03 * value
        return value > self._threshold * self._usual

    def _learn(self, value: float) -> None:
        self._usual = max(self._usual, value)


class _WholeBandTracker(_Tracker):
    """Stops learning as soon as the measure jumps, which means that speech has begun."""

    _mean = 0.0
    _jumped = False

    def _learn(self, value: float) -> None:
        if self._t == 1:
            self._usual = value
        self._mean = 1.1 * ((self._t - 1) * self._mean + value) / self._t
        self._jumped |= self._mean != 0 and value / self._mean > 2.5
        if not self._jumped:
            super()._learn(value)
