"""The `direct` profile, for research: the 39 features of the BTBN paper, each at one of M levels."""

import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thinvoice_shared.codec.entropy import NEIGHBOURS, PACKET_FRAMES, WEIGHT_BITS, Distributions, Integers
from thinvoice_shared.codec.profile import STATICS, Decoded, Floats, Profile
from thinvoice_shared.codec.tables import built_in
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames

FEATURES = 3 * STATICS
MAX_LEVELS = 64
_REACH = 4


def dynamics(statics: Floats) -> Floats:
    """Statics (frames, 13) with the velocities and accelerations of ES 202 050, end frames repeated."""
    statics = np.asarray(statics, np.float64)
    if not len(statics):
        return np.empty((0, FEATURES))
    windows = sliding_window_view(np.pad(statics, ((_REACH, _REACH), (0, 0)), "edge"), len(statics), axis=0)
    velocity, acceleration = np.zeros((2, *statics.shape))
    for offset, shifted in enumerate(windows, -_REACH):
        velocity += offset / 4 * shifted.T
        acceleration += (3 * offset**2 - 20) / 28 * shifted.T
    return np.hstack([statics, velocity, acceleration])


class DirectProfile(Profile):
    """For a model's thresholds (39, M - 1). A level counts the thresholds at or below a feature.

    A frame's levels are sent as changes from the frame before.
    """

    name = "direct"
    margin = _REACH

    def __init__(self, thresholds: Floats) -> None:
        self.thresholds = np.array(thresholds, "<f4")
        if self.thresholds.ndim != 2 or len(self.thresholds) != FEATURES:
            raise InputError(f"'direct' needs a row of thresholds for each of {FEATURES} features")
        self.levels = self.thresholds.shape[1] + 1
        if not 2 <= self.levels <= MAX_LEVELS:
            raise InputError(f"'direct' takes 2 to {MAX_LEVELS} levels, not {self.levels}")
        if not np.isfinite(self.thresholds).all() or (np.diff(self.thresholds) < 0).any():
            raise InputError("the thresholds of 'direct' must be finite and in rising order")
        tables = built_in()
        self.id = f"direct-{tables.version}-{zlib.crc32(self.thresholds.tobytes()):08x}"
        self.front_end = tables.front_end
        self._distributions = tables.distributions("standard")

        # Expect a feature's mean change so far, as if eight frames had begun it with M / 10 each.
        self._weights = np.zeros((PACKET_FRAMES, FEATURES, NEIGHBOURS), np.int64)
        share = (1 << WEIGHT_BITS) // (np.arange(PACKET_FRAMES)[:, None] + 7)
        self._weights[..., 3] = share
        self._weights[..., 0] = share * 8 * self.levels // 10
        self._weights[0, :, 0] = self.levels << (WEIGHT_BITS - 2)

    def round_trip(self, statics: Floats) -> Decoded:
        return (dynamics(statics)[:, :, None] >= self.thresholds).sum(axis=2, dtype=np.int16)

    def _entropy_model(self, frames: Frames) -> tuple[Integers, Distributions]:
        return self._weights[:frames], self._distributions

    def _quantise(self, statics: Floats) -> Integers:
        levels = self.round_trip(statics)[_REACH:-_REACH]
        return np.diff(levels, axis=0, prepend=self.levels // 2).astype(np.int64)

    def _reconstruct(self, frames: Frames, values: Integers) -> Decoded:
        levels = values.cumsum(axis=0) + self.levels // 2
        if levels.min() < 0 or levels.max() >= self.levels:
            raise InputError(f"a payload holds a level outside 0 to {self.levels - 1}")
        return levels.astype(np.int16)
