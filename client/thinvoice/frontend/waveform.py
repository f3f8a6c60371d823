"""SNR-dependent waveform processing of ES 202 050.

The early part of a pitch period, just after the glottis closes, has the best SNR. It is raised by a
fifth, and the rest is lowered by as much.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thinvoice.frontend import cepstrum
from thinvoice.frontend.features import Floats
from thinvoice_shared import jit

SHORTEST_PERIOD, LONGEST_PERIOD = 25, 79  # samples
LOWEST_ENERGY = 100


def process(frames: Floats) -> Floats:
    """The (frames, 200) samples, weighted within each frame."""
    padded = np.pad(frames, ((0, 0), (1, 1)), "edge")
    teager = np.floor(np.abs(frames * frames - padded[:, :-2] * padded[:, 2:]) / 4 + 0.5)
    contours = sliding_window_view(np.pad(teager, ((0, 0), (4, 4)), "edge"), frames.shape[1], axis=1).sum(1)
    halves = np.pad(_half_weights(contours), ((0, 0), (0, 1)), "edge")
    loud = cepstrum.energy(frames)[:, None] >= LOWEST_ENERGY
    return np.where(loud, frames * (halves[:, :-1] + halves[:, 1:]), frames)


@jit.helper
def _pitch_peaks(contour: Floats) -> list[int]:
    """The highest peak and its neighbours on either side, in order. A tie goes to the farthest."""
    peaks = [int(contour.argmax())]
    while peaks[-1] + SHORTEST_PERIOD < len(contour):
        last = min(peaks[-1] + LONGEST_PERIOD, len(contour) - 1)
        peaks.append(last - int(contour[peaks[-1] + SHORTEST_PERIOD : last + 1][::-1].argmax()))
    while peaks[0] - SHORTEST_PERIOD > 0:
        first = max(peaks[0] - LONGEST_PERIOD, 0)
        peaks.insert(0, first + int(contour[first : peaks[0] - SHORTEST_PERIOD + 1].argmax()))
    return peaks


@jit.kernel
def _half_weights(contours: Floats) -> Floats:
    """(frames, 200): 0.6 on the first four fifths of each period of the energy contours, else 0.4."""
    halves = np.full(contours.shape, 0.4)
    for frame in range(len(contours)):
        if not contours[frame].any():
            continue
        peaks = _pitch_peaks(contours[frame])
        for j in range(len(peaks)):
            following = min(j + 1, len(peaks) - 1)
            period, start = peaks[following] - peaks[following - 1], peaks[j] - 4
            halves[frame, max(start, 0) : start + (4 * period + 4) // 5] = 0.6
    return halves
