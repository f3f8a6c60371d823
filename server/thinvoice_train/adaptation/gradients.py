"""How a model's costs change with its network's units: back-propagation, in NumPy.

The forward pass is the integer one that serves. Rounding and quantising count as straight lines.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.btbn_kernels import table_entry
from thinvoice_server.acoustics.emissions import COST_PER_NAT
from thinvoice_server.acoustics.network import SCALE_BITS, Layer, Network
from thinvoice_train.acoustics.mixtures import NEGLIGIBLE_SHARE, to_shares

_NEGLIGIBLE_AMOUNT = 0.02


class Trace:
    """One run of features through a network, with each layer's count of inputs and its outputs."""

    def __init__(self, network: Network, statics: np.ndarray) -> None:
        self._network = network
        self._passes: list[list[tuple[Layer, int, np.ndarray]]] = []
        values = np.concatenate((network.before(statics[:1]), statics, network.after(statics[-1:])))
        for block in network.blocks:
            entering = values
            self._passes.append([])
            for layer in block.layers:
                self._passes[-1].append((layer, len(values), values := layer(values)))
            if block.bypass is not None:
                values = values + entering[block.bypass :][: len(values)]
        self._outputs = values
        self.observations = values.reshape(-1, network.dimensions)[: -(-len(statics) // network.step)]

    def backward(self, slopes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each layer's outputs and the slopes there, last first, from the slopes at the observations."""
        padded = np.zeros(self._outputs.shape, np.float32)
        padded.reshape(-1, self._network.dimensions)[: len(slopes), : slopes.shape[1]] = slopes
        slopes = padded
        for block, passes in zip(self._network.blocks[::-1], self._passes[::-1], strict=True):
            leaving = slopes
            for layer, inputs, outputs in passes[::-1]:
                if layer.rectified:
                    slopes = slopes * (outputs > 0)
                yield outputs, slopes
                slopes = _through(layer, slopes, inputs)
            if block.bypass is not None:
                slopes[block.bypass :][: len(leaving)] += leaving


def _through(layer: Layer, slopes: np.ndarray, inputs: int) -> np.ndarray:
    """The transposed convolution."""
    units, taps, width = layer.weights.shape
    scaled = slopes * (layer.scale / 2**SCALE_BITS).astype(np.float32)
    by_tap = (scaled @ layer.weights.reshape(units, -1).astype(np.float32)).reshape(-1, taps, width)
    earlier = np.zeros((inputs, width), np.float32)
    for tap in range(taps):
        earlier[tap :: layer.stride][: len(slopes)] += by_tap[:, tap]
    return earlier


def level_slopes(mixtures: BtbnMixtures, observations: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """(steps, variables): how the sum of costs times `amounts` (steps, states) changes with each level."""
    steps, states = np.nonzero(np.abs(amounts) > _NEGLIGIBLE_AMOUNT)
    quantiser, arrays = mixtures.quantiser, (mixtures.parents, mixtures.tables, mixtures.weights)
    return _level_slopes(
        quantiser(observations), quantiser.levels, steps, states, amounts, *arrays, mixtures.first_component
    )[:, :-1]


@njit(cache=True, nogil=True)
def _level_slopes(
    levels: np.ndarray, m: int, steps: np.ndarray, states: np.ndarray, amounts: np.ndarray,
    parents: np.ndarray, tables: np.ndarray, weights: np.ndarray, first_component: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Central differences along each axis of each table, weighted by the components' posteriors."""
    largest, variables = np.diff(first_component).max(), parents.shape[1]
    shares, entries = np.empty(largest), np.empty((largest, variables), np.int64)
    slopes = np.zeros(levels.shape, np.float32)
    for index in range(len(steps)):
        step, first, stop = steps[index], first_component[states[index]], first_component[states[index] + 1]
        for own, component in enumerate(range(first, stop)):
            cost = weights[component]
            for variable in range(variables):
                entries[own, variable] = table_entry(levels, step, parents, component, variable, m)
                cost += tables[component, variable, entries[own, variable]]
            shares[own] = cost / COST_PER_NAT
        to_shares(shares[: stop - first], amounts[step, states[index]])
        for own, component in enumerate(range(first, stop)):
            for variable in range(variables if abs(shares[own]) > NEGLIGIBLE_SHARE else 0):
                table, entry, stride = tables[component, variable], entries[own, variable], 1
                for axis in range(parents.shape[2] + 1):
                    member = parents[component, variable, axis - 1] if axis else variable
                    up, down = int(levels[step, member] < m - 1), int(levels[step, member] > 0)
                    rise = np.float64(table[entry + up * stride]) - table[entry - down * stride]
                    slopes[step, member] += shares[own] * rise / (up + down)
                    stride *= m
    return slopes
