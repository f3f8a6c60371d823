"""Tunes a gain and an offset for each rectified unit of the time-delay network. Weights and mixtures stay.

The aim is the one that the network was trained for, lattice-free MMI, with the model's own mixtures as the
likelihoods. The cross-entropy of single steps would undo that training.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from tqdm import tqdm

from thinvoice_server.acoustics.convolution import SCALE_BITS
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.network import Layer, Network
from thinvoice_server.model import Model
from thinvoice_shared.errors import ModelError
from thinvoice_train.acoustics.lessons import align_words
from thinvoice_train.adaptation.gradients import LevelSlopes, Trace
from thinvoice_train.adaptation.rivals import imagined_bigram
from thinvoice_train.network.float_lanes import LANES
from thinvoice_train.network.pieces import PIECE_STEPS
from thinvoice_train.network.sequence import to_gradient
from thinvoice_train.network.targets import label_of_state
from thinvoice_train.network.tilt import SHARPNESS

_EPOCHS = 4
_LEARNING_RATE = 0.005
_UPDATES_AT_FULL_RATE = 40
"""With more the rate is lower, so that the updates' noise adds up to no more."""
_STEPS_PER_UPDATE = 350
_MOMENTUM, _SMOOTHING = 0.9, 0.99


class Adaptation:
    def __init__(self, model: Model) -> None:
        if len(model.network.blocks) < 2:
            raise ModelError(f"the model {model.name!r} has no network to adapt; train it with your speech")
        self._model = model
        self._heard: list[tuple[np.ndarray, np.ndarray]] = []
        self._bigram, self._level_slopes = imagined_bigram(model), LevelSlopes(model.emissions)
        self._moments = np.zeros((3, model.emissions.quantiser.dimensions))

    def hear(self, words: Sequence[str], statics: np.ndarray) -> None:
        model = self._model
        observations = model.network(statics)
        self._heard.append((statics, label_of_state(model.hmms)[align_words(model, words, observations)]))
        observed = observations[:, : self._moments.shape[1]].astype(float)
        self._moments += [(observed**power).sum(axis=0) for power in range(3)]

    def adapted(self) -> Model:
        """By Adam, at a rate that falls to nothing. An offset counts in its layer's RMS output."""
        network, random = self._model.network, np.random.default_rng(0)
        count = int(np.clip(self._moments[0, 0] // _STEPS_PER_UPDATE, 1, len(self._heard)))
        batches = [
            batch
            for _ in range(_EPOCHS)
            for batch in np.array_split(random.permutation(len(self._heard)), count)
        ]
        sizes = np.concatenate(
            [
                np.full(y.shape[1], np.sqrt(np.mean(np.square(y, dtype=float))))
                for y, _ in self._backward(network, 0)
            ]
        )
        rate = _LEARNING_RATE * min(1, _UPDATES_AT_FULL_RATE / len(batches)) ** 0.5
        tuning, mean, square = np.zeros((3, 2, len(sizes)))
        for done, batch in enumerate(tqdm(batches, "Adapting", disable=None, leave=False)):
            gradient = np.zeros_like(tuning)
            for index in batch:
                gradient += np.hstack([((g * y).sum(0), g.sum(0)) for y, g in self._backward(network, index)])
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SMOOTHING) * (gradient**2 - square)
            spread = np.sqrt(square / (1 - _SMOOTHING ** (done + 1))) + 1e-12
            tuning -= rate * (1 - done / len(batches)) * mean / (1 - _MOMENTUM ** (done + 1)) / spread
            network = _tuned(self._model.network, np.exp(tuning[0]), tuning[1] * sizes)
        return replace(self._model, network=network, id="")

    def _backward(self, network: Network, index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's outputs for one utterance, and the loss's slopes there, up to a factor."""
        statics, labels = self._heard[index]
        trace = Trace(network, statics)
        amounts = -self._sequence_slopes(self._model.costs(trace.observations), labels)
        slopes = self._level_slopes(trace.observations, amounts)
        # Levels have equal mass, so they rise as steeply as the observations are dense.
        mean, square = self._moments[1:] / self._moments[0]
        deviation = np.sqrt(square - mean**2 + 1)
        density = np.exp(-0.5 * ((trace.observations[:, : len(mean)] - mean) / deviation) ** 2) / deviation
        return list(trace.backward(slopes * density))[::-1]

    def _sequence_slopes(self, costs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Of the loss, for each state's log likelihood at each step. The utterance is cut into equal pieces."""
        scores = costs * np.float32(-1 / SHARPNESS / COST_PER_NAT) + np.log(self._bigram.prior)
        count = -(-len(labels) // PIECE_STEPS)
        steps = np.arange(count * -(-len(labels) // count)).clip(max=len(labels) - 1).reshape(count, -1)
        slopes = softmax(scores, axis=1)[steps]
        for first in range(0, count, LANES):
            to_gradient(
                self._bigram, labels[steps[first : first + LANES]], slopes[first : first + LANES], 0.0
            )
        return slopes.reshape(steps.size, -1)[: len(labels)]


def _tuned(network: Network, gains: np.ndarray, offsets: np.ndarray) -> Network:
    """Both run over the units of all layers in order."""
    ends = np.cumsum([len(layer.bias) for block in network.blocks for layer in block.layers])
    own = zip(np.split(gains, ends), np.split(offsets, ends), strict=True)

    def tune(layer: Layer, gain: np.ndarray, offset: np.ndarray) -> Layer:
        if not layer.rectified:  # its outputs may lie far from zero, where a small gain is a large shift
            return layer
        exact = layer.scale * gain, layer.bias + offset * 2**SCALE_BITS / layer.scale
        scale, bias = np.rint(exact).clip(-(2**31), 2**31 - 1).astype(np.int32)
        return replace(layer, scale=scale, bias=bias)

    blocks = (replace(x, layers=tuple(tune(layer, *next(own)) for layer in x.layers)) for x in network.blocks)
    return replace(network, blocks=tuple(blocks))
