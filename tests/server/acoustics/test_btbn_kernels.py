import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import logsumexp

from thinvoice_server.acoustics import btbn_kernels, lanes
from thinvoice_server.acoustics.btbn import BtbnMixtures, table_length
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.quantiser import Quantiser


def random_mixtures(m, order, variables=13, sizes=(1, 3, 2, 8)):
    random = np.random.default_rng(10 * m + order)
    observations = random.integers(-999, 999, (150, variables)).astype(np.int16)
    components = sum(sizes)
    mixtures = BtbnMixtures(
        Quantiser.fit(observations, m),
        random.integers(0, variables + 1, (components, variables, order)).astype(np.uint8),
        random.integers(235, 256, (components, variables, table_length(m, order))).astype(np.uint8),
        random.integers(0, 60, components).astype(np.int16),
        np.cumsum([0, *sizes], dtype=np.int32),
    )
    return mixtures, observations


def numpy_costs(mixtures, observations):
    levels = (observations[:, :, None] > mixtures.quantiser.thresholds).sum(axis=2)
    with_absent = np.pad(levels, ((0, 0), (0, 1)))
    places = mixtures.quantiser.levels ** np.arange(1, mixtures.order + 1)
    entries = levels[:, None] + with_absent[:, mixtures.parents] @ places
    costs = (
        np.take_along_axis(mixtures.tables[None], entries[..., None], 3).sum(axis=(2, 3)) + mixtures.weights
    )
    states = np.split(costs / COST_PER_NAT, mixtures.first_component[1:-1], axis=1)
    return np.column_stack([-COST_PER_NAT * logsumexp(-state, axis=1) for state in states])


def check(m, order):
    mixtures, observations = random_mixtures(m, order)
    states = np.array([3, 0, 2, 1], np.int32)
    costs = mixtures.costs(observations, states)
    expected = numpy_costs(mixtures, observations)[:, states]
    assert np.abs(costs - expected).max() <= 2.5  # half a unit of rounding for each sum
    assert np.array_equal(costs[:, 1], np.rint(expected[:, 1]))
    arrays = mixtures.parents, mixtures.tables, mixtures.weights, mixtures.first_component, states
    assert np.array_equal(costs, btbn_kernels.score_plain(mixtures.quantiser(observations), m, *arrays))
    assert np.array_equal(costs[70:71], mixtures.costs(observations[70:71], states))


SHAPES = [(2, 0), (4, 1), (3, 2), (4, 2), (5, 2), (6, 2), (7, 2), (3, 3)]


@pytest.mark.parametrize(("m", "order"), SHAPES)
def test_scores_equal_plain_numpy_in_any_batch(m, order):
    check(m, order)


@pytest.mark.skipif(lanes.SHUFFLE is None, reason="this processor has no AVX2")
def test_the_avx2_path_gives_the_same_integers(tmp_path):
    program = f"""
import runpy
test = runpy.run_path({__file__!r})
for shape in (3, 2), (4, 2), (6, 2):
    test["check"](*shape)
kernel = test["btbn_kernels"].shuffling_scorer(2, 64)
assembly = kernel.inspect_asm(kernel.signatures[0])
assert "vpshufb" in assembly and "zmm" not in assembly
"""
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | haswell, check=True)


def test_levels_hold_equal_mass():
    observations = np.random.default_rng(0).gamma(2, 500, (5000, 3)).astype(np.int16)
    levels = Quantiser.fit(observations, 5)(observations)
    for feature in range(3):
        assert np.bincount(levels[:, feature]) == pytest.approx([1000] * 5, abs=10)
