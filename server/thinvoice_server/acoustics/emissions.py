"""What a search needs from any kind of emission distribution.

A *cost* is minus a log probability, counted in whole sixteenths of a nat. Integer sums do not depend on
their order, so a result does not depend on the batch, the replica or the vector path.
"""

from typing import Protocol

import numpy as np

COST_PER_NAT = 16


class Emissions(Protocol):
    """One mixture for each HMM state."""

    @property
    def first_component(self) -> np.ndarray:
        """int32 (states + 1,): state s owns the components from entry s up to entry s + 1."""

    def costs(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        """int16 (frames, len(states)) for int16 observations (frames, dimensions) and int32 states."""
