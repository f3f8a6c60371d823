"""Mixtures of Bayesian networks over quantised features, with at most r parents a node: BTBN(r).

A component is the product over its variables v of P(x_v | parents of v), with a graph and tables of its
own. Nothing is hidden inside it, so its cost is a sum of one table entry for each variable.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from thinvoice_server.acoustics import btbn_kernels, lanes
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.tensors import check_array, check_range, frozen
from thinvoice_shared.errors import ModelError

MOST_VARIABLES = 120
HEAVIEST_WEIGHT = 2000
"""With 8-bit tables, these two keep a component's cost inside 16 bits."""


def table_length(levels: int, order: int) -> int:
    """M^(r+1) entries, padded to what a shuffle loads."""
    return max(16, 1 << (levels ** (order + 1) - 1).bit_length())


@dataclass(frozen=True)
class BtbnMixtures:
    """See `btbn_kernels` for the arrays' shapes and units."""

    quantiser: Quantiser
    parents: np.ndarray
    tables: np.ndarray
    weights: np.ndarray
    first_component: np.ndarray

    @property
    def order(self) -> int:
        return self.parents.shape[2]

    def costs(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        """int16 (frames, len(states)) for int16 observations (frames, dimensions) and int32 states."""
        entries = self.tables.shape[2]
        shuffles = lanes.SHUFFLE and entries <= btbn_kernels.LONGEST_SHUFFLED_TABLE
        score = btbn_kernels.shuffling_scorer(self.order, entries) if shuffles else btbn_kernels.score_plain
        arrays = (self.parents, self.tables, self.weights, self.first_component, states)
        return score(self.quantiser(observations), self.quantiser.levels, *map(frozen, arrays))

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            "thresholds": self.quantiser.thresholds,
            "parents": self.parents,
            "tables": self.tables,
            "weights": self.weights,
            "first_component": self.first_component,
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "BtbnMixtures":
        thresholds, parents, first = tensors["thresholds"], tensors["parents"], tensors["first_component"]
        check_array("thresholds", thresholds, np.float32, (None, None))
        quantiser = Quantiser(thresholds)
        check_array("parents", parents, np.uint8, (None, quantiser.dimensions, None))
        components, variables, order = parents.shape
        if variables > MOST_VARIABLES or order > variables or quantiser.levels > 255:
            raise ModelError(
                f"{variables} variables of {quantiser.levels} levels and {order} parents are too many"
            )
        check_range("parents", parents, 0, variables)
        shape = (components, variables, table_length(quantiser.levels, order))
        check_array("tables", tensors["tables"], np.uint8, shape)
        check_array("weights", tensors["weights"], np.int16, (components,))
        check_range("weights", tensors["weights"], 0, HEAVIEST_WEIGHT)
        check_array("first_component", first, np.int32, (None,))
        check_range("first_component", first, 0, components)
        check_range("the sizes of the mixtures", np.diff(first), 1, components)
        return cls(quantiser, parents, tensors["tables"], tensors["weights"], first)
