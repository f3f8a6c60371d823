"""Estimating the factored observation model: a mixture for each value, and the weight of their product."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.evidence import WHOLE_WEIGHT, Product
from thinvoice_train.acoustics.baum_welch import by_state
from thinvoice_train.acoustics.forward_backward import Occupation
from thinvoice_train.acoustics.mixtures import Family, Mixtures, split
from thinvoice_train.articulation.transitions import SIZES

COMPONENTS = 16
STEPS_PER_COMPONENT = 300
_SAMPLE_PER_COMPONENT = 1000
_PASSES = 2
CALIBRATION_STEPS = 40_000


def value_mixtures(
    family: Family[Mixtures], observations: np.ndarray, labels: np.ndarray, most: int = COMPONENTS
) -> Mixtures:
    """p(y | fk), for all thirty values."""
    samples = [
        sample
        for column, size in zip(labels.T, SIZES, strict=True)
        for sample in by_state(observations, column, size)
    ]
    return grow_mixtures(family, samples, most)


def grow_mixtures(family: Family[Mixtures], samples: Sequence[np.ndarray], most: int) -> Mixtures:
    """A mixture for each sample, doubled up to `most` components as its size allows, with EM each time."""
    mixtures = family.fit([[thinned(sample, _SAMPLE_PER_COMPONENT)] for sample in samples])
    for power in range(1, (most - 1).bit_length() + 1):
        size = min(2**power, most)
        drawn = [thinned(sample, size * _SAMPLE_PER_COMPONENT) for sample in samples]
        sizes = [min(size, max(1, len(sample) // STEPS_PER_COMPONENT)) for sample in drawn]
        clusters = [split(family, mixtures, state, drawn[state], each) for state, each in enumerate(sizes)]
        mixtures = family.fit(clusters)
        for _ in range(_PASSES):
            statistics = family.new_statistics(mixtures)
            for state, sample in enumerate(drawn):
                steps = np.arange(len(sample), dtype=np.int32)
                occupation = Occupation(steps, np.full_like(steps, state), np.ones(len(sample)))
                family.accumulate(mixtures, sample, occupation, statistics)
            mixtures = family.update(mixtures, statistics)
    return mixtures


def calibrate(product: Product, costs: np.ndarray, states: np.ndarray) -> Product:
    """The weight and offsets that make the evidence a true log likelihood, but for a constant at each step.

    They are those of a logistic regression from the sums to the joint `states`, less the states' log priors.
    """
    costs, states = thinned(costs, CALIBRATION_STEPS), thinned(states, CALIBRATION_STEPS)
    sums = product(costs) / np.float32(COST_PER_NAT)
    spread, steps = float(sums.std()) + 1e-6, np.arange(len(states))
    sums /= spread
    counts = np.bincount(states, minlength=sums.shape[1])
    log_prior = np.log((counts + 1) / len(states))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """A weak Gaussian prior holds the offset of a state that was never seen."""
        weight, offsets = float(parameters[0]), parameters[1:]
        log_posterior = log_softmax((log_prior - offsets).astype(np.float32) - weight * sums, axis=1)
        error = -np.exp(log_posterior)
        error[steps, states] += 1
        gradient = np.append((error * sums).sum(dtype=float), error.sum(axis=0, dtype=float) + offsets)
        total = offsets @ offsets / 2 - log_posterior[steps, states].sum(dtype=float)
        return total / len(states), gradient / len(states)

    bounds = [(0, spread)] + [(None, None)] * len(counts)
    fitted = minimize(loss, np.append(1.0, 0 * counts), jac=True, bounds=bounds, options={"maxiter": 60}).x
    offsets = np.rint(COST_PER_NAT * fitted[1:]).astype(np.int32)
    return replace(product, offsets=offsets, weight=round(WHOLE_WEIGHT * fitted[0] / spread))


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many, evenly spaced."""
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False, dtype=int)]
