"""The equal-mass quantiser: each feature takes one of M levels, all equally common in training."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from thinvoice_server.tensors import frozen


@dataclass(frozen=True)
class Quantiser:
    """A feature's level is the number of its thresholds that it exceeds.

    >>> quantiser = Quantiser.fit(np.arange(9).reshape(9, 1), 3)
    >>> quantiser(np.array([[0], [4], [8]], np.int16))[:, 0].tolist()
    [0, 1, 2]
    """

    thresholds: np.ndarray
    """float32 (dimensions, M - 1), rising."""

    @classmethod
    def fit(cls, observations: np.ndarray, levels: int) -> "Quantiser":
        return cls(frozen(np.quantile(observations, np.arange(1, levels) / levels, axis=0).T, np.float32))

    @property
    def levels(self) -> int:
        return self.thresholds.shape[1] + 1

    @property
    def dimensions(self) -> int:
        return self.thresholds.shape[0]

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """uint8 (frames, dimensions + 1). The last column is zero: the level of an absent parent."""
        return _quantise(frozen(observations), frozen(self.thresholds))


@njit(cache=True, nogil=True)
def _quantise(observations: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    levels = np.zeros((len(observations), len(thresholds) + 1), np.uint8)
    for frame in range(len(observations)):
        for feature in range(len(thresholds)):
            level = 0
            for step in range(thresholds.shape[1]):
                level += observations[frame, feature] > thresholds[feature, step]
            levels[frame, feature] = level
    return levels
