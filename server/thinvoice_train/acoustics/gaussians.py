"""Diagonal Gaussian mixtures, for the flat start and the trees.

A Gaussian's cost is linear in the *moments* of an observation, (1, x, x²). So scoring is
one matrix product, and a component's statistics are its observations' moments, summed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from thinvoice_server.acoustics.costs import COST_PER_NAT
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


@dataclass(frozen=True)
class Gaussians:
    """The family. Observations are standardised by `mean` and `deviation` first, so that floats suffice."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def for_data(cls, observations: np.ndarray) -> Self:
        return cls(observations.mean(axis=0), observations.std(axis=0) + 1e-3)

    def moments(self, observations: np.ndarray) -> np.ndarray:
        x = ((observations[:, : len(self.mean)] - self.mean) / self.deviation).astype(np.float32)
        return np.hstack((np.ones((len(x), 1), np.float32), x, self._products(x)))

    def fit(self, clusters: Clusters) -> "GaussianMixtures":
        statistics = np.array(
            [self.moments(each).sum(axis=0, dtype=float) for state in clusters for each in state]
        )
        return self.estimate(statistics, first_components(clusters))

    def estimate(self, statistics: np.ndarray, first_component: np.ndarray) -> "GaussianMixtures":
        size, occupancy = len(self.mean), statistics[:, 0]
        averages = statistics / np.maximum(occupancy, 1e-9)[:, None]
        mean, products = averages[:, 1 : 1 + size], averages[:, 1 + size :]
        log_determinant, pull, quadratic = self._precisions(mean, products, occupancy)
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

    def _products(self, x: np.ndarray) -> np.ndarray:
        return x * x

    def _precisions(self, mean: np.ndarray, products: np.ndarray, occupancy: np.ndarray) -> tuple:
        """For each component: ln |Σ|, Σ⁻¹ μ, and the products' coefficients in ½ xᵀ Σ⁻¹ x."""
        variance = np.maximum(products - mean**2, VARIANCE_FLOOR)
        return np.log(variance).sum(axis=1), mean / variance, 0.5 / variance


@dataclass(frozen=True)
class GaussianMixtures:
    family: Gaussians
    coefficients: np.ndarray
    """float32 (components, moments): nats for each moment; the first includes the weight."""
    first_component: np.ndarray

    def copies(self, states: np.ndarray) -> "GaussianMixtures":
        """Of single Gaussians: a new state for each of `states`, which starts as that one is."""
        first_component = np.arange(len(states) + 1, dtype=np.int32)
        return GaussianMixtures(self.family, self.coefficients[states], first_component)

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
