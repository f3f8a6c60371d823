"""Gaussian mixtures with full covariance matrices, the paper's second baseline."""

import numpy as np

from thinvoice_train.acoustics.gaussians import VARIANCE_FLOOR, Gaussians

_DIAGONAL_PRIOR = 100
"""A covariance leans towards its own diagonal, with the weight of this many observations."""


class FullGaussians(Gaussians):
    """The moments hold the product of each pair of features."""

    def _products(self, x: np.ndarray) -> np.ndarray:
        rows, columns = np.triu_indices(x.shape[1])
        return x[:, rows] * x[:, columns]

    def _precisions(self, mean: np.ndarray, products: np.ndarray, occupancy: np.ndarray) -> tuple:
        size = mean.shape[1]
        rows, columns = np.triu_indices(size)
        covariance = np.empty((len(mean), size, size))
        covariance[:, rows, columns] = covariance[:, columns, rows] = products - self._products(mean)
        trust = (occupancy / (occupancy + _DIAGONAL_PRIOR))[:, None, None]
        covariance = np.where(
            np.eye(size, dtype=bool), np.maximum(covariance, VARIANCE_FLOOR), trust * covariance
        )
        precision = np.linalg.inv(covariance)
        quadratic = precision[:, rows, columns] * np.where(rows == columns, 0.5, 1)
        return np.linalg.slogdet(covariance)[1], np.einsum("cij,cj->ci", precision, mean), quadratic
