"""The articulatory network that a model serves with, from that model's forced alignments."""

from collections.abc import Iterable

import numpy as np

from thinvoice_server.acoustics.articulation import Articulation
from thinvoice_server.acoustics.evidence import Product, value_costs
from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.articulation.observation import calibrate, value_mixtures
from thinvoice_train.articulation.structures import MANUAL
from thinvoice_train.articulation.transitions import estimate_dbn, joint_states
from thinvoice_train.phonetics import feature_values, values_of_state

LEVELS = 4


def train_articulation(
    aligned: Iterable[tuple[np.ndarray, np.ndarray]], hmms: HmmSet, *, logits: bool
) -> Articulation:
    """From each utterance's observations and tied states. The units must be ARPAbet phones.

    With `logits`, the observations end with the time-delay network's outputs, which become the evidence.
    Otherwise each value gets a BTBN mixture.
    """
    observations, states = map(np.concatenate, zip(*aligned, strict=True))
    values = values_of_state(hmms)
    labels = values[states]
    dbn = estimate_dbn(with_every_phone(labels, hmms), MANUAL)
    gesture_of_state = joint_states(dbn, values)
    product = Product.plain(dbn.values)
    if logits:  # a fit would only teach them the faults of these alignments
        return Articulation(dbn, product, None, gesture_of_state)
    mixtures = value_mixtures(Btbns(Quantiser.fit(observations, LEVELS)), observations, labels)
    product = calibrate(product, value_costs(observations, mixtures), gesture_of_state[states])
    return Articulation(dbn, product, mixtures, gesture_of_state)


def with_every_phone(labels: np.ndarray, hmms: HmmSet) -> np.ndarray:
    """One more step of each phone, so that those that the data lacks can be reached too."""
    return np.concatenate((labels, feature_values(hmms.units)))
