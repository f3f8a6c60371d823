from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import entropy, multivariate_normal

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.acoustics.forward_backward import Occupation
from thinvoice_train.acoustics.gaussians import Gaussians
from thinvoice_train.acoustics.mixtures import split
from thinvoice_train.acoustics.structure import NO_PARENT, learn_graph
from thinvoice_train.studies.btbn.full_covariance import FullGaussians

ONE_STATE = np.zeros(1, np.int32)


def btbns(variables, m, order, smoothing=20):
    """Observations are levels already."""
    return Btbns(
        Quantiser(np.tile(np.arange(m - 1, dtype=np.float32) + 0.5, (variables, 1))), order, smoothing
    )


def correlated(seed, count, variables, m):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, variables)) @ random.normal(size=(variables, variables))
    return (x.argsort(axis=0).argsort(axis=0) * m // count).astype(np.int16)


def in_one_state(observations):
    steps = np.arange(len(observations), dtype=np.int32)
    return Occupation(steps, 0 * steps, np.ones(len(steps)))


def statistics(family, mixtures, observations):
    counts = family.new_statistics(mixtures)
    family.accumulate(mixtures, observations, in_one_state(observations), counts)
    return counts


def log_probabilities(family, parents, tables, observations):
    """(observations, components), straight from the definition."""
    levels = np.pad(observations, ((0, 0), (0, 1))).astype(int)
    places = family.quantiser.levels ** np.arange(1, family.order + 1)
    entries = levels[:, None, :-1] + levels[:, parents] @ places
    return np.log(np.take_along_axis(tables[None], entries[..., None], 3)).sum(axis=(2, 3))


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("seed", range(5))
def test_a_btbn_sums_to_one(order, seed):
    family, data = btbns(6, 3, order), correlated(seed, 300, 6, 3)
    mixtures = family.fit([[data]])
    everything = np.array(list(product(range(3), repeat=6)), np.int16)
    tables = family.probabilities(statistics(family, mixtures, data))
    assert np.exp(log_probabilities(family, mixtures.parents, tables, everything)).sum() == pytest.approx(1)
    served = family.fit([[data[:100], data[100:]]]).costs(everything, ONE_STATE)
    assert np.exp(-served / COST_PER_NAT).sum() == pytest.approx(1, abs=0.06)


def noisy(random, levels, m, share):
    return np.where(random.random(len(levels)) < share, random.integers(0, m, len(levels)), levels % m)


def test_chow_liu_recovers_a_planted_tree():
    random, planted = np.random.default_rng(0), [NO_PARENT, 0, 0, 1, 3, 1, 2]
    columns = [random.integers(0, 4, 3000)]
    for parent in planted[1:]:
        columns.append(noisy(random, columns[parent], 4, 0.4))
    assert learn_graph(np.array(columns, np.uint8).T, 4, 1)[:, 0].tolist() == planted


def test_chow_liu_finds_the_best_of_all_trees():
    data = correlated(3, 400, 5, 3).astype(np.uint8)

    def information(a, b):
        joint = np.histogram2d(data[:, a], data[:, b], 3)[0]
        return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())

    def spans(edges):
        adjacent = np.eye(5)
        adjacent[tuple(zip(*edges, strict=True))] = 1
        return np.linalg.matrix_power(adjacent + adjacent.T, 4).all()

    trees = filter(spans, combinations(combinations(range(5), 2), 4))
    found = [
        (child, parent) for child, (parent,) in enumerate(learn_graph(data, 3, 1)) if parent != NO_PARENT
    ]
    best = max(sum(information(*edge) for edge in tree) for tree in trees)
    assert sum(information(*edge) for edge in found) == pytest.approx(best)


def test_algorithm_1_recovers_planted_families():
    """Each child is the larger of its parents, so no other member of a family is as well explained."""
    random, planted = np.random.default_rng(0), {2: {0, 1}, 4: {1, 3}, 6: {3, 5}}
    columns = [random.integers(0, 4, 6000) for _ in range(7)]
    for child, (a, b) in planted.items():
        columns[child] = noisy(random, np.maximum(columns[a], columns[b]), 4, 0.05)
    parents = learn_graph(np.array(columns, np.uint8).T, 4, 2)
    assert {child: set(parents[child]) for child in planted} == planted


def test_graphs_have_no_cycle_and_stay_inside_their_stream():
    parents = learn_graph(correlated(0, 500, 39, 4).astype(np.uint8), 4, 2)
    child, place = np.nonzero(parents != NO_PARENT)
    assert (parents[child, place] // 13 == child // 13).all()
    edges = np.zeros((39, 39))
    edges[parents[child, place], child] = 1
    assert not np.linalg.matrix_power(edges, 13).any()
    assert len(child) >= 60


def test_unsmoothed_em_on_fixed_graphs_never_lowers_the_likelihood():
    family, data = (
        btbns(6, 3, 2, smoothing=0),
        np.concatenate([correlated(seed, 400, 6, 3) for seed in range(3)]),
    )
    mixtures = family.fit([[data[first::3] for first in range(3)]])
    history = []
    for _ in range(25):
        counts = statistics(family, mixtures, data)
        tables, weights = family.probabilities(counts), counts[:, 0].sum(axis=1) / counts[:, 0].sum()
        joint = log_probabilities(family, mixtures.parents, tables, data) + np.log(weights)
        history.append(logsumexp(joint, axis=1).sum())
        exact = {"tables": -COST_PER_NAT * np.log(tables), "weights": -COST_PER_NAT * np.log(weights)}
        mixtures = replace(mixtures, **exact)
    assert (np.diff(history) > 0).all()
    assert history[-1] > history[0] + 100


@pytest.mark.parametrize("full", [False, True])
def test_gaussians_score_as_scipy_does(full):
    random = np.random.default_rng(0)
    data = (300 * random.normal(size=(100_000, 4)) @ (np.eye(4) + random.normal(0, 0.3, (4, 4)))).astype(
        np.int16
    )
    family = (FullGaussians if full else Gaussians).for_data(data)
    standard = (data - family.mean) / family.deviation
    expected = -multivariate_normal(cov=np.cov(standard.T) if full else np.eye(4)).logpdf(standard[:50])
    assert family.fit([[data]]).costs(data[:50], ONE_STATE)[:, 0] / COST_PER_NAT == pytest.approx(
        expected, abs=0.1
    )


def test_splitting_and_em_find_two_clusters():
    random = np.random.default_rng(0)
    data = np.concatenate(
        [random.normal(centre, 100, (count, 3)) for centre, count in ((-400, 900), (400, 300))]
    )
    family = Gaussians.for_data(data)
    mixtures = family.fit([split(family, family.fit([[data]]), 0, data, 2)])
    for _ in range(15):
        mixtures = family.update(mixtures, counts := statistics(family, mixtures, data))
    assert sorted(counts[:, 0]) == pytest.approx([300, 900], abs=2)
