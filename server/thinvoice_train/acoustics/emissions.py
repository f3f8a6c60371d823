"""What training needs from mixtures of any kind, Gaussian or BTBN."""

from typing import Protocol

import numpy as np


class Emissions(Protocol):
    """One mixture for each HMM state."""

    @property
    def first_component(self) -> np.ndarray:
        """int32 (states + 1,): state s owns the components from entry s up to entry s + 1."""

    def costs(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        """int16 (frames, len(states)) for int16 observations (frames, dimensions) and int32 states."""


def all_costs(mixtures: Emissions, observations: np.ndarray) -> np.ndarray:
    return mixtures.costs(observations, np.arange(len(mixtures.first_component) - 1, dtype=np.int32))
