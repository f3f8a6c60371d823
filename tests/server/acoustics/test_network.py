import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from thinvoice_server.acoustics.network import Block, Layer, Network, NetworkRun
from thinvoice_shared.codec import dynamics
from thinvoice_train.acoustics.dynamics import dynamics_network

RANDOM = np.random.default_rng(0)
STATICS = RANDOM.integers(-2000, 2000, (203, 13)).astype(np.int16)


def layer(inputs, outputs, taps, stride=1, rectified=False):
    weights = RANDOM.normal(0, (taps * inputs) ** -0.5, (outputs, taps, inputs))
    return Layer.rounded(weights, RANDOM.normal(0, 50, outputs), stride, rectified=rectified)


NETWORK = Network(
    13,
    (
        Block((layer(13, 70, 6, 2, True), layer(70, 32, 4, 2))),
        Block((layer(32, 21, 3, 1, True), layer(21, 32, 2)), bypass=2),
        Block((layer(32, 10, 1),)),
    ),
    left_context=13,
    steps_per_output=2,
)


@pytest.mark.parametrize(
    ("inputs", "outputs", "taps", "stride"), [(13, 7, 5, 2), (64, 16, 3, 1), (50, 9, 2, 1)]
)
def test_a_layer_equals_plain_numpy(inputs, outputs, taps, stride):
    x = RANDOM.integers(-32767, 32767, (23, inputs)).astype(np.int16)
    subject = layer(inputs, outputs, taps, stride)
    sums = np.einsum(
        "tik,oki->to", sliding_window_view(x.astype(int), taps, axis=0)[::stride], subject.weights
    )
    expected = np.floor((sums + subject.bias) * subject.scale / 2**24 + 0.5).clip(-32767, 32767)
    assert np.array_equal(subject(x), expected)


@pytest.mark.parametrize("size", [1, 7, 48])
def test_any_chunking_gives_the_same_observations(size):
    run = NetworkRun(NETWORK)
    parts = [run.feed(STATICS[first : first + size]) for first in range(0, len(STATICS), size)]
    whole = NETWORK(STATICS)
    assert whole.shape == (102, 5)
    assert np.array_equal(np.concatenate([*parts, run.feed(STATICS[:0], last=True)]), whole)


@pytest.mark.parametrize("frame", [0, 10, 50, 52, 180])
def test_replay_gives_the_same_observations(frame):
    start = NETWORK.replay_from(frame)
    assert frame - start < NETWORK.left_context + 8
    assert np.array_equal(NETWORK(STATICS[start:])[(frame - start) // 2 :], NETWORK(STATICS)[frame // 2 :])


def test_dynamics_are_etsis_and_do_not_depend_on_gain():
    network, louder = dynamics_network(1), STATICS.copy()
    louder[:, -1] += 500
    assert np.array_equal(network(louder), network(STATICS))
    errors = np.delete(network(STATICS) - dynamics(STATICS), 12, axis=1)
    assert np.abs(errors).max() < 0.01 * np.abs(dynamics(STATICS)).max()
