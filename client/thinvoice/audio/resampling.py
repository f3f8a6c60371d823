"""Sample rate conversion, by soxr."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from thinvoice.audio.samples import Samples, check_rate, check_values


class Resampler:
    """Converts a mono stream without shifting it in time. Any chunking gives the same samples."""

    def __init__(self, from_rate: float, to_rate: float) -> None:
        check_rate(from_rate)
        check_rate(to_rate)
        self._stream = None if from_rate == to_rate else soxr.ResampleStream(from_rate, to_rate, 1)

    def feed(self, samples: ArrayLike) -> Samples:
        samples = np.ascontiguousarray(samples, np.float32)
        check_values(samples)
        return self._stream.resample_chunk(samples) if self._stream else samples

    def finish(self) -> Samples:
        nothing = np.empty(0, np.float32)
        return self._stream.resample_chunk(nothing, last=True) if self._stream else nothing


def resample(samples: ArrayLike, from_rate: float, to_rate: float) -> Samples:
    resampler = Resampler(from_rate, to_rate)
    return np.concatenate([resampler.feed(samples), resampler.finish()])
