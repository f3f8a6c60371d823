"""What Baum-Welch needs from a kind of mixture, and how mixtures of any kind grow."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np
from numba import njit

from thinvoice_train.acoustics.emissions import Emissions
from thinvoice_train.acoustics.forward_backward import Occupation

Mixtures = TypeVar("Mixtures", bound=Emissions)
Clusters = Sequence[Sequence[np.ndarray]]
"""For each state, the observations of each of its components."""

LEAST_CLUSTER = 30
"""Observations that a new component starts from."""
NEGLIGIBLE_SHARE = 1e-3


class Family(Protocol[Mixtures]):
    def fit(self, clusters: Clusters) -> Mixtures:
        """Components from scratch, structure included."""

    def component_costs(self, mixtures: Mixtures, state: int, observations: np.ndarray) -> np.ndarray:
        """(observations, the state's components), weights included."""

    def new_statistics(self, mixtures: Mixtures) -> np.ndarray:
        """Zeros, in doubles. The statistics of different data add up."""

    def accumulate(
        self, mixtures: Mixtures, observations: np.ndarray, occupation: Occupation, into: np.ndarray
    ) -> None:
        """The E step within the states."""

    def update(self, mixtures: Mixtures, statistics: np.ndarray) -> Mixtures:
        """The M step. The structure stays."""


def first_components(clusters: Clusters) -> np.ndarray:
    return np.cumsum([0, *map(len, clusters)], dtype=np.int32)


def mixture_weights(occupancy: np.ndarray, first_component: np.ndarray, floor: float) -> np.ndarray:
    """Each component's share of its state, as if it had `floor` more observations."""
    totals = np.add.reduceat(occupancy + floor, first_component[:-1])
    return (occupancy + floor) / np.repeat(totals, np.diff(first_component))


@njit(cache=True, nogil=True, inline="always")
def to_shares(nats: np.ndarray, total: float) -> None:
    """Turn components' costs into their posteriors, times `total`, in place."""
    least, mass = nats.min(), 0.0
    for component in range(len(nats)):
        nats[component] = np.exp(least - nats[component])
        mass += nats[component]
    for component in range(len(nats)):
        nats[component] *= total / mass


def split(
    family: Family[Mixtures], mixtures: Mixtures, state: int, sample: np.ndarray, size: int
) -> list[np.ndarray]:
    """Share a state's sample among its components, then halve the largest until there are `size` of them."""
    owner = family.component_costs(mixtures, state, sample).argmin(axis=1)
    clusters = [
        cluster for each in np.unique(owner) if len(cluster := sample[owner == each]) >= LEAST_CLUSTER
    ]
    clusters = sorted(clusters, key=len)[-size:] or [sample]
    while len(clusters) < size and len(clusters[-1]) >= 2 * LEAST_CLUSTER:
        clusters = sorted([*clusters[:-1], *_halve(clusters[-1])], key=len)
    return clusters


def _halve(cluster: np.ndarray) -> list[np.ndarray]:
    """At the median of the first principal axis, found by power iteration."""
    points = cluster - cluster.mean(axis=0)
    points /= points.std(axis=0) + 1e-6
    covariance, axis = points.T @ points, np.ones(points.shape[1])
    for _ in range(12):
        axis = covariance @ axis / len(points)
    return np.array_split(cluster[np.argsort(points @ axis, kind="stable")], 2)
