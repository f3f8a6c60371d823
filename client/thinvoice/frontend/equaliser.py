"""Blind equalisation: an LMS filter that learns the channel as a bias of c1..c12, and removes it."""

import numpy as np

from thinvoice.frontend.features import Floats
from thinvoice_shared import jit


class Equaliser:
    """Pulls the long-term mean of the cepstra towards `reference`."""

    def __init__(self, reference: Floats) -> None:
        self._reference = reference
        self._bias = np.zeros_like(reference)

    def feed(self, cepstra: Floats, steps: Floats) -> Floats:
        """Equalise (frames, 12) cepstra, learning from each frame whose step is above zero."""
        return cepstra - _track_bias(cepstra - self._reference, steps, self._bias)


@jit.kernel
def _track_bias(deviations: Floats, steps: Floats, bias: Floats) -> Floats:
    """The (frames, 12) bias as it stood before each frame. Updates `bias`."""
    biases = np.empty_like(deviations)
    for t in range(len(steps)):
        biases[t] = bias
        if steps[t] > 0:
            bias += steps[t] * (deviations[t] - bias)
    return biases
