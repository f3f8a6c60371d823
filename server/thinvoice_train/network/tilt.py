"""From the network's last layer to the tables of the BTBN mixtures.

That layer was trained on sequences to tell the states apart, and its score for a state is a sum with one term
for each variable. So is a component's cost. *Tilting* adds each term to that variable's table in every component
of the state, which multiplies the mixture by the layer's likelihood. The tables then no longer sum to one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf

from thinvoice_server.acoustics.btbn import HEAVIEST_WEIGHT, BtbnMixtures
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_train.network.targets import BOTTLENECK, GAIN

SHARPNESS = 3.0
"""The layer's log likelihoods are multiplied by this, which keeps rounding to whole costs negligible."""
_OWN_SHARE = 0.08
"""The power to which the mixture's own probabilities are raised."""


@dataclass(frozen=True)
class StateLayer:
    """ln p(x | state) = weights · GAIN erf(standardised x / √2) + offsets, but for a term that all states share."""

    weights: np.ndarray
    """(states, BOTTLENECK)"""
    offsets: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    """These two standardise x as training did."""

    def tilt(self, mixtures: BtbnMixtures, observations: np.ndarray) -> BtbnMixtures:
        """`observations` are a sample of the network's, to find what each level stands for."""
        m = mixtures.quantiser.levels
        x = observations[:, :BOTTLENECK].astype(np.float32)
        inputs = GAIN * erf((x - self.mean) / self.deviation / np.sqrt(2))
        levels = mixtures.quantiser(observations)[:, :BOTTLENECK]
        centres = np.column_stack(
            [
                (inputs * (levels == k)).sum(axis=0) / np.maximum((levels == k).sum(axis=0), 1)
                for k in range(m)
            ]
        )
        state = np.repeat(np.arange(len(self.offsets)), np.diff(mixtures.first_component))
        scale = -SHARPNESS * COST_PER_NAT
        terms = (scale * self.weights[state, :, None] * centres).astype(np.float32)
        tables = (
            np.float32(_OWN_SHARE) * mixtures.tables + terms[..., np.arange(mixtures.tables.shape[2]) % m]
        )
        least = tables.min(axis=2, keepdims=True)
        weights = _OWN_SHARE * mixtures.weights + scale * self.offsets[state] + least.sum(axis=(1, 2))
        return replace(
            mixtures,
            tables=np.rint(tables - least).clip(0, 255).astype(np.uint8),
            weights=np.rint(weights - weights.min()).clip(0, HEAVIEST_WEIGHT).astype(np.int16),
        )
