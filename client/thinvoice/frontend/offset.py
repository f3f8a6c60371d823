"""Offset compensation: y[n] = x[n] - x[n-1] + pole y[n-1]."""

import numpy as np

from thinvoice.frontend.features import Floats
from thinvoice.frontend.framing import Framer


class OffsetFilter:
    """Runs the recursion in closed form within blocks, so that only one value a block is sequential."""

    def __init__(self, pole: float, block: int) -> None:
        self._blocks = Framer(block + 1, block, history=1)
        self._decay = pole ** np.arange(1, block + 1)
        self._last = 0.0

    def feed(self, samples: Floats) -> Floats:
        """The output for the blocks that `samples` complete."""
        undecayed = np.cumsum(np.diff(self._blocks.feed(samples)) / self._decay, axis=1)
        carried = np.empty((len(undecayed), 1))
        for block, total in enumerate(undecayed[:, -1].tolist()):
            carried[block] = self._last
            self._last = (self._last + total) * self._decay[-1]
        return ((undecayed + carried) * self._decay).ravel()
