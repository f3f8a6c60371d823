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


def mix_down(channels: NDArray) -> Samples:
    """The mean of (samples, channels). A dead channel only lowers the level, which does not matter."""
    check_values(channels)
    mono = channels[:, 0].astype(np.float32)
    for channel in channels.T[1:]:
        mono += channel
    return mono / channels.shape[1]
