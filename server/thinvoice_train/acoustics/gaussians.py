"""Gaussian mixtures, diagonal or full: for the flat start, for the trees, and as baselines.

A Gaussian's cost is linear in the *moments* of an observation, (1, x, products of pairs of x). So scoring is
one matrix product, and a component's statistics are its observations' moments, summed.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from thinvoice_server.acoustics.emissions import COST_PER_NAT
from thinvoice_train.acoustics.forward_backward import Occupation
from thinvoice_train.acoustics.mixtures import (
    NEGLIGIBLE_SHARE,
    Clusters,
    first_components,
    mixture_weights,
    to_shares,
)

VARIANCE_FLOOR = 0.01
"""Of the variance of all the data."""
_LEAST_OCCUPANCY = 4
"""A component with less keeps its parameters."""
_DIAGONAL_PRIOR = 100
"""A full covariance leans towards its own diagonal, with the weight of this many observations."""


@dataclass(frozen=True)
class Gaussians:
    """The family. Observations are standardised by `mean` and `deviation` first, so that floats suffice."""

    mean: np.ndarray
    deviation: np.ndarray
    full: bool = False

    @classmethod
    def for_data(cls, observations: np.ndarray, *, full: bool = False) -> "Gaussians":
        return cls(observations.mean(axis=0), observations.std(axis=0) + 1e-3, full)

    def moments(self, observations: np.ndarray) -> np.ndarray:
        x = ((observations[:, : len(self.mean)] - self.mean) / self.deviation).astype(np.float32)
        rows, columns = np.triu_indices(len(self.mean)) if self.full else (slice(None), slice(None))
        return np.hstack((np.ones((len(x), 1), np.float32), x, x[:, rows] * x[:, columns]))

    def fit(self, clusters: Clusters) -> "GaussianMixtures":
        statistics = np.array(
            [self.moments(each).sum(axis=0, dtype=float) for state in clusters for each in state]
        )
        return self.estimate(statistics, first_components(clusters))

    def estimate(self, statistics: np.ndarray, first_component: np.ndarray) -> "GaussianMixtures":
        size, occupancy = len(self.mean), statistics[:, 0]
        averages = statistics / np.maximum(occupancy, 1e-9)[:, None]
        mean, products = averages[:, 1 : 1 + size], averages[:, 1 + size :]
        if self.full:
            rows, columns = np.triu_indices(size)
            covariance = np.empty((len(mean), size, size))
            covariance[:, rows, columns] = covariance[:, columns, rows] = (
                products - mean[:, rows] * mean[:, columns]
            )
            trust = (occupancy / (occupancy + _DIAGONAL_PRIOR))[:, None, None]
            covariance = np.where(
                np.eye(size, dtype=bool), np.maximum(covariance, VARIANCE_FLOOR), trust * covariance
            )
            precision = np.linalg.inv(covariance)
            log_determinant, pull = np.linalg.slogdet(covariance)[1], np.einsum("cij,cj->ci", precision, mean)
            quadratic = precision[:, rows, columns] * np.where(rows == columns, 0.5, 1)
        else:
            variance = np.maximum(products - mean**2, VARIANCE_FLOOR)
            log_determinant, pull, quadratic = np.log(variance).sum(axis=1), mean / variance, 0.5 / variance
        constant = (size * np.log(2 * np.pi) + log_determinant + (pull * mean).sum(axis=1)) / 2
        constant -= np.log(mixture_weights(occupancy, first_component, floor=1))
        return GaussianMixtures(
            self, np.column_stack((constant, -pull, quadratic)).astype(np.float32), first_component
        )

    def component_costs(
        self, mixtures: "GaussianMixtures", state: int, observations: np.ndarray
    ) -> np.ndarray:
        return (
            self.moments(observations)
            @ mixtures.coefficients[slice(*mixtures.first_component[state : state + 2])].T
        )

    def new_statistics(self, mixtures: "GaussianMixtures") -> np.ndarray:
        return np.zeros(mixtures.coefficients.shape)

    def accumulate(
        self, mixtures: "GaussianMixtures", observations: np.ndarray, occupation: Occupation, into: np.ndarray
    ) -> None:
        _accumulate(
            self.moments(observations), *occupation, mixtures.coefficients, mixtures.first_component, into
        )

    def update(self, mixtures: "GaussianMixtures", statistics: np.ndarray) -> "GaussianMixtures":
        updated = self.estimate(statistics, mixtures.first_component)
        starved = statistics[:, 0] < _LEAST_OCCUPANCY
        updated.coefficients[starved] = mixtures.coefficients[starved]
        return updated


@dataclass(frozen=True)
class GaussianMixtures:
    family: Gaussians
    coefficients: np.ndarray
    """float32 (components, moments): nats for each moment; the first includes the weight."""
    first_component: np.ndarray

    def costs(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        sizes = self.first_component[states + 1] - self.first_component[states]
        first = np.cumsum(np.append(0, sizes))
        components = np.repeat(self.first_component[states] - first[:-1], sizes) + np.arange(first[-1])
        return _mix(self.family.moments(observations) @ self.coefficients[components].T, first)


@njit(cache=True, nogil=True)
def _mix(nats: np.ndarray, first: np.ndarray) -> np.ndarray:
    """int16 costs (steps, states) from the nats of each component, (steps, components)."""
    costs = np.empty((len(nats), len(first) - 1), np.int16)
    for step in range(len(nats)):
        for state in range(len(first) - 1):
            total = nats[step, first[state]]
            for component in range(first[state] + 1, first[state + 1]):
                gap = abs(total - nats[step, component])
                total = min(total, nats[step, component]) - (
                    np.log1p(np.exp(-gap)) if gap < 6 else np.float32(0)
                )
            costs[step, state] = np.rint(min(total * COST_PER_NAT, 30_000))
    return costs


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate(
    moments: np.ndarray, steps: np.ndarray, states: np.ndarray, weights: np.ndarray, coefficients: np.ndarray,
    first_component: np.ndarray, statistics: np.ndarray,
) -> None:  # fmt: skip
    shares = np.empty(np.diff(first_component).max())
    for entry in range(len(steps)):
        step, first, stop = steps[entry], first_component[states[entry]], first_component[states[entry] + 1]
        for component in range(first, stop):
            nats = np.float32(0)
            for moment in range(moments.shape[1]):
                nats += moments[step, moment] * coefficients[component, moment]
            shares[component - first] = nats
        to_shares(shares[: stop - first], weights[entry])
        for component in range(first, stop):
            if shares[component - first] > NEGLIGIBLE_SHARE:
                for moment in range(moments.shape[1]):
                    statistics[component, moment] += shares[component - first] * moments[step, moment]
