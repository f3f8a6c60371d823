"""The factored observation model of the articulatory network: p(y | f1 … f6) = Π p(y | fk).

Each of the thirty values of the six features has a cost at each step, from a mixture of its own or from the
time-delay network. A joint state's evidence is the sum over its six values.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.dbn import DEAREST
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.tensors import check_array, check_range, frozen

FIRST_VALUE = np.cumsum([0, *map(len, FEATURES.values())], dtype=np.int32)
"""Feature k has the values from entry k up to entry k + 1."""
VALUES = int(FIRST_VALUE[-1])
LOGIT_UNIT = 256
"""One nat, in the network's outputs."""
WHOLE_WEIGHT = 256
_ALL_VALUES = np.arange(VALUES, dtype=np.int32)


def value_costs(observations: np.ndarray, mixtures: BtbnMixtures | None) -> np.ndarray:
    """int16 (steps, 30). Without mixtures, an observation ends with the values' logits.

    A softmax would add the same to every joint state, so logits serve as they are.
    """
    if mixtures is None:
        return observations[:, -VALUES:] // -(LOGIT_UNIT // COST_PER_NAT)
    return mixtures.costs(observations, _ALL_VALUES)


@dataclass(frozen=True, eq=False)
class Product:
    """weight × Σ cost(fk) + offset. The features repeat each other, so a fitted weight is under one."""

    columns: np.ndarray
    """int32 (states, factors): the costs that each joint state sums."""
    offsets: np.ndarray
    """int32 (states,)"""
    weight: int = WHOLE_WEIGHT

    @classmethod
    def plain(cls, values: np.ndarray) -> "Product":
        """The formula as it stands, for joint states with these `values`."""
        return cls(values + FIRST_VALUE[:-1], np.zeros(len(values), np.int32))

    def __call__(self, costs: np.ndarray) -> np.ndarray:
        """int16 (steps, states): each state's cost above the step's least, up to DEAREST."""
        return _sum_factors(frozen(costs), frozen(self.columns), frozen(self.offsets), self.weight)

    def tensors(self) -> dict[str, np.ndarray]:
        return {"offsets": self.offsets, "weight": np.array([self.weight], np.int32)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray], values: np.ndarray) -> "Product":
        offsets, weight = tensors["offsets"], tensors["weight"]
        check_array("offsets", offsets, np.int32, (len(values),))
        check_range("offsets", offsets, -DEAREST, DEAREST)
        check_array("weight", weight, np.int32, (1,))
        check_range("weight", weight, 0, WHOLE_WEIGHT)
        return cls(cls.plain(values).columns, offsets, int(weight[0]))


@njit(cache=True, nogil=True)
def _sum_factors(costs: np.ndarray, columns: np.ndarray, offsets: np.ndarray, weight: int) -> np.ndarray:
    evidence, totals = np.empty((len(costs), len(columns)), np.int16), np.empty(len(columns), np.int64)
    for step in range(len(costs)):
        for state in range(len(columns)):
            total = 0
            for factor in range(columns.shape[1]):
                total += costs[step, columns[state, factor]]
            totals[state] = total * weight // WHOLE_WEIGHT + offsets[state]
        least = totals.min()
        for state in range(len(columns)):
            evidence[step, state] = min(totals[state] - least, DEAREST)
    return evidence
