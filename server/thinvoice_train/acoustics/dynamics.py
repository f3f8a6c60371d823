"""Statics, velocities and accelerations, as a network of one layer."""

import numpy as np

from thinvoice_server.acoustics.network import Block, Layer, Network
from thinvoice_shared.codec import STATICS, dynamics
from thinvoice_shared.frames import Frames

_REACH: Frames = 12


def dynamics_network(step: Frames, *, relative_energy: bool = True) -> Network:
    """The 39 features of ES 202 050. A relative energy is taken against its mean over a quarter second.

    Gain moves only the energy, and moves it all alike, so none of the features then depends on gain.
    """
    taps = 2 * _REACH + 1
    impulse = np.zeros((taps, STATICS))
    impulse[_REACH] = 1
    filters = dynamics(impulse)[::-1].T.copy()
    filters[STATICS - 1] -= relative_energy / taps
    weights = filters[:, :, None] * np.tile(np.eye(STATICS), (3, 1))[:, None, :]
    layer = Layer.rounded(weights, np.zeros(len(weights)), step)
    for order in range(0 if relative_energy else 1, 3):  # rounding must not let the energy's level back in
        energy = layer.weights[order * STATICS + STATICS - 1, :, STATICS - 1]
        energy[_REACH] -= energy.sum()
    return Network(STATICS, (Block((layer,)),), _REACH)
