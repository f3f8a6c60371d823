"""How a model's costs change with its network's units: back-propagation, in NumPy.

The forward pass is the integer one that serves. Rounding and quantising count as straight lines.
"""

from collections.abc import Iterator

import numpy as np

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.convolution import SCALE_BITS
from thinvoice_server.acoustics.network import Layer, Network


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


class LevelSlopes:
    """How each state's cost rises with each variable's level, averaged over its components and its parents' levels."""

    def __init__(self, mixtures: BtbnMixtures) -> None:
        self._quantiser, m, first = mixtures.quantiser, mixtures.quantiser.levels, mixtures.first_component
        tables = mixtures.tables[:, :, : m ** (mixtures.order + 1)]
        by_level = tables.reshape(*tables.shape[:2], -1, m).mean(axis=2, dtype=np.float32)
        by_state = np.add.reduceat(by_level, first[:-1]) / np.diff(first).astype(np.float32)[:, None, None]
        self._rises = np.gradient(by_state, axis=2)

    def __call__(self, observations: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """(steps, variables): how the sum of costs times `amounts` (steps, states) changes with each level."""
        levels = self._quantiser(observations)[:, :-1, None]
        return np.take_along_axis(np.tensordot(amounts, self._rises, 1), levels, axis=2)[..., 0]
