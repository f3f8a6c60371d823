import numpy as np
from scipy.stats import norm

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.network import tilt
from thinvoice_train.network.targets import BOTTLENECK, GAIN


def test_tilted_costs_are_the_layers_plus_a_share_of_the_mixtures():
    random, states = np.random.default_rng(0), np.arange(3, dtype=np.int32)
    x = random.normal(0, 1000, (6000, BOTTLENECK)).astype(np.int16)
    mixtures = Btbns(Quantiser.fit(x, 4)).fit([[part] for part in np.split(x, 3)])
    layer = tilt.StateLayer(random.normal(0, 0.3, (3, BOTTLENECK)), random.normal(0, 1, 3), 0, 1000)

    quartile = np.floor(4 * norm.cdf(x / 1000))
    log_likelihoods = GAIN * (quartile - 1.5) / 2 @ layer.weights.T + layer.offsets
    expected = tilt._OWN_SHARE * mixtures.costs(x, states) - tilt.SHARPNESS * COST_PER_NAT * log_likelihoods
    error = layer.tilt(mixtures, x).costs(x, states) - expected
    assert error.std() < 0.2 * expected.std()  # the sample's quartiles are not quite the normal's
    assert np.ptp(error.mean(axis=0)) < COST_PER_NAT
