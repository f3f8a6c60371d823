import os
import subprocess
import sys
from itertools import groupby, product

import numpy as np
import pytest

from thinvoice_train.network import sequence
from thinvoice_train.network.sequence import StateBigram, to_gradient

STATES = 3
LABELS = np.array([[0, 0, 0, 1, 2, 2], [2, 1, 1, 1, 0, 0]])
BIGRAM = StateBigram.of(LABELS, STATES)


def posteriors():
    return np.random.default_rng(0).dirichlet(np.ones(STATES), LABELS.shape).astype(np.float32)


def runs(path):
    return [state for state, _ in groupby(path)]


def occupations_by_enumeration(labels, posterior):
    """ln P and γ of the numerator and of the denominator, from every path."""
    moves = np.zeros((STATES, STATES))
    moves[np.repeat(range(STATES), np.diff(BIGRAM.leaving.first)), BIGRAM.leaving.other] = (
        BIGRAM.leaving.probability
    )
    moves += sequence._LEAK * BIGRAM.prior
    y, steps = np.sqrt(posterior / BIGRAM.prior), np.arange(len(labels))
    gamma = np.zeros((2, *posterior.shape))
    for path in map(np.array, product(range(STATES), repeat=len(labels))):
        emission, stay = y[steps, path].prod(), BIGRAM.staying[path[:-1]]
        near = all(state in labels[max(0, t - 2) : t + 3] for t, state in enumerate(path))
        in_order = "".join(map(str, runs(path))) in "".join(map(str, runs(labels)))
        gamma[0, steps, path] += near * in_order * emission * np.where(np.diff(path), 1 - stay, stay).prod()
        gamma[1, steps, path] += emission * BIGRAM.prior[path[0]] * moves[path[:-1], path[1:]].prod()
    totals = gamma[:, 0].sum(axis=1)
    return np.log(totals), gamma / totals[:, None, None]


def test_the_objective_and_its_gradient_are_those_of_all_the_paths():
    gradient, expected = posteriors(), 0
    objective = to_gradient(BIGRAM, LABELS, gradient, 0.25)
    for labels, posterior, found in zip(LABELS, posteriors(), gradient, strict=True):
        logs, (numerator, denominator) = occupations_by_enumeration(labels, posterior)
        np.testing.assert_allclose(found, denominator - numerator + 0.25 * (posterior - numerator), atol=1e-5)
        expected += logs[0] - logs[1]
    assert objective == pytest.approx(expected, abs=1e-4)


ONE_GRADIENT = """
import sys
import numpy as np
from thinvoice_train.network.sequence import StateBigram, to_gradient

chance = np.random.default_rng(0)
labels = chance.integers(0, 300, (16, 20), np.int32).repeat(2, axis=1)
posterior = chance.dirichlet(np.ones(300), labels.shape).astype(np.float32)
to_gradient(StateBigram.of(labels, 300), labels, posterior, 0.1)
sys.stdout.buffer.write(posterior.tobytes())
"""


@pytest.mark.slow
def test_a_first_run_and_one_from_the_kernel_cache_give_the_same_bits(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        np.frombuffer(
            subprocess.check_output([sys.executable, "-c", ONE_GRADIENT], env=environment), np.float32
        )
        for _ in range(2)
    )
    assert first.any()
    assert np.array_equal(first, second)
