"""The one form that audio takes inside the client, and the limits on what may become it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from thinvoice_shared.errors import InputError

Samples: TypeAlias = NDArray[np.float32]  # mono, full scale at ±1

LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 64
LARGEST_SAMPLE = 2.0**31  # leaves room for floats that were saved on an integer scale


def check_rate(sample_rate: float) -> None:
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
        raise InputError(f"the sample rate must be {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {sample_rate}")


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MOST_CHANNELS:
        raise InputError(f"audio must have 1 to {MOST_CHANNELS} channels, not {channels}")


def check_values(samples: NDArray) -> None:
    if not np.abs(samples).max(initial=0) <= LARGEST_SAMPLE:
        raise InputError("the audio holds NaN, infinite or huge samples: it is damaged, or in another format")


class Mixer:
    """Averages the channels of a stream. A dead one only lowers the level, which does not matter.

    A channel that is wired the wrong way round would cancel the first, so it is subtracted for as long
    as their correlation since the start is below -0.5.
    """

    def __init__(self, channels: int) -> None:
        check_channels(channels)
        self._agreement = np.zeros(channels)  # the running sum of a² + 4ab + b², for each channel b

    def feed(self, channels: NDArray) -> Samples:
        """The mono form of (samples, channels)."""
        check_values(channels)
        first, *others = channels.T.astype(np.float32, order="C")
        mono = first
        for index, other in enumerate(others, start=1):
            terms = np.append(self._agreement[index], first * (first + 4 * other) + other * other)
            agreement = np.cumsum(terms)
            self._agreement[index] = agreement[-1]
            mono = mono + np.where(agreement[1:] < 0, -other, other)
        return mono / channels.shape[1]
