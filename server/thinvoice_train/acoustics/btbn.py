"""Estimating BTBN mixtures.

A component's statistics are the counts of its own graph's tables; counts for every possible family would
take 439 kB a component. Graphs are therefore learned again from a sample, whenever the mixtures are refitted.
"""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from thinvoice_server.acoustics.btbn import HEAVIEST_WEIGHT, BtbnMixtures, table_length
from thinvoice_server.acoustics.btbn_kernels import table_entry
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_train.acoustics.forward_backward import Occupation
from thinvoice_train.acoustics.mixtures import (
    NEGLIGIBLE_SHARE,
    Clusters,
    first_components,
    mixture_weights,
    to_shares,
)
from thinvoice_train.acoustics.structure import NO_PARENT, learn_graph

_COMPONENTS_AT_ONCE = 256


@dataclass(frozen=True)
class Btbns:
    """The family."""

    quantiser: Quantiser
    order: int = 2
    smoothing: float = 20.0
    """Each table backs off to the one with a parent fewer, which weighs as much as this many observations."""

    def fit(self, clusters: Clusters) -> BtbnMixtures:
        m, variables = self.quantiser.levels, self.quantiser.dimensions
        first_component = first_components(clusters)
        parents = np.empty((first_component[-1], variables, self.order), np.uint8)
        counts = np.zeros((len(parents), variables, m ** (self.order + 1)))
        for component, cluster in enumerate(each for state in clusters for each in state):
            levels = self.quantiser(cluster)
            graph = learn_graph(levels[:, :variables], m, self.order)
            parents[component] = np.where(graph == NO_PARENT, variables, graph)
            _count_all(levels, m, parents, component, counts)
        return self._estimate(parents, first_component, counts)

    def component_costs(self, mixtures: BtbnMixtures, state: int, observations: np.ndarray) -> np.ndarray:
        first, stop = mixtures.first_component[state : state + 2]
        apart = replace(mixtures, first_component=np.arange(first, stop + 1, dtype=np.int32))
        return apart.costs(observations, np.arange(stop - first, dtype=np.int32))

    def new_statistics(self, mixtures: BtbnMixtures) -> np.ndarray:
        return np.zeros((*mixtures.parents.shape[:2], self.quantiser.levels ** (self.order + 1)))

    def accumulate(
        self, mixtures: BtbnMixtures, observations: np.ndarray, occupation: Occupation, into: np.ndarray
    ) -> None:
        arrays = mixtures.parents, mixtures.tables, mixtures.weights, mixtures.first_component
        _accumulate(self.quantiser(observations), self.quantiser.levels, *occupation, *arrays, into)

    def update(self, mixtures: BtbnMixtures, statistics: np.ndarray) -> BtbnMixtures:
        return self._estimate(mixtures.parents, mixtures.first_component, statistics)

    def probabilities(self, counts: np.ndarray) -> np.ndarray:
        """P(x | p, q) = (n(x, p, q) + τ P(x | p)) / (n(p, q) + τ), and so on down to P(x), shaped as `counts`.

        P(x) backs off to equal levels with a tenth of that weight.
        """
        m = self.quantiser.levels
        estimate = np.array(1 / m)
        for kept in range(self.order + 1):
            joint = counts.reshape(*counts.shape[:2], -1, m ** (kept + 1)).sum(axis=2)
            joint = joint.reshape(*counts.shape[:2], m if kept else 1, -1, m)
            weight = max(self.smoothing if kept else self.smoothing / 10, 1e-12)
            estimate = (joint + weight * estimate) / (joint.sum(axis=-1, keepdims=True) + weight)
            estimate = estimate.reshape(*counts.shape[:2], 1, -1, m)
        return estimate.reshape(counts.shape)

    def _estimate(self, parents: np.ndarray, first_component: np.ndarray, counts: np.ndarray) -> BtbnMixtures:
        tables = np.zeros((*parents.shape[:2], table_length(self.quantiser.levels, self.order)), np.uint8)
        for first in range(0, len(counts), _COMPONENTS_AT_ONCE):
            some = slice(first, first + _COMPONENTS_AT_ONCE)
            tables[some, :, : counts.shape[2]] = _to_cost(self.probabilities(counts[some]), 255)
        weights = _to_cost(
            mixture_weights(counts[:, 0].sum(axis=1), first_component, floor=1), HEAVIEST_WEIGHT
        )
        return BtbnMixtures(self.quantiser, parents, tables, weights.astype(np.int16), first_component)


def _to_cost(probabilities: np.ndarray, most: int) -> np.ndarray:
    return np.minimum(np.rint(-COST_PER_NAT * np.log(probabilities)), most)


@njit(cache=True, nogil=True)
def _count_all(levels: np.ndarray, m: int, parents: np.ndarray, component: int, counts: np.ndarray) -> None:
    for step in range(len(levels)):
        for variable in range(parents.shape[1]):
            counts[component, variable, table_entry(levels, step, parents, component, variable, m)] += 1


@njit(cache=True, nogil=True)
def _accumulate(
    levels: np.ndarray, m: int, steps: np.ndarray, states: np.ndarray, occupations: np.ndarray, parents: np.ndarray,
    tables: np.ndarray, weights: np.ndarray, first_component: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Equations 10 and 11 of the paper: each component's posterior, added to the entries that it used."""
    largest, variables = np.diff(first_component).max(), parents.shape[1]
    shares, entries = np.empty(largest), np.empty((largest, variables), np.uint32)
    for index in np.argsort(states, kind="mergesort"):  # a state's tables stay in the cache
        first, stop = first_component[states[index]], first_component[states[index] + 1]
        for component in range(first, stop):
            cost = weights[component]
            for variable in range(variables):
                entry = np.uint32(table_entry(levels, steps[index], parents, component, variable, m))
                entries[component - first, variable] = entry
                cost += tables[component, variable, entry]
            shares[component - first] = cost / COST_PER_NAT
        to_shares(shares[: stop - first], occupations[index])
        for component in range(first, stop):
            if shares[component - first] > NEGLIGIBLE_SHARE:
                for variable in range(variables):
                    counts[component, variable, entries[component - first, variable]] += shares[
                        component - first
                    ]
