"""Lattice-free maximum mutual information (Povey and others, 2016): train on sequences, not on single steps.

    F = ln Σ over paths through the labelled states  −  ln Σ over all paths

The *numerator* lets each aligned state begin a little early or late. The *denominator* is a bigram of the tied
states, counted from the alignments. ∂F / ∂ ln y(t, s) is the difference of the two occupations γ(t, s).
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from thinvoice_train.network.float_lanes import LANES, each, get, put

_TOLERANCE = 2
"""Steps."""
_LEAK = np.float32(1e-3)
"""The chance of a jump to any state, for pieces that begin, or were cut, in the middle of a phone."""
_RARE = 1e-3
"""A transition with a smaller share of its state's is left to the leak."""
_FLOOR = np.float32(1e-12)
_kernel = njit(cache=True, nogil=True, error_model="numpy")
"""With fastmath, freshly compiled and cached code round differently, and a first run would train another model."""


class Arcs(NamedTuple):
    """A sparse matrix by rows."""

    first: np.ndarray
    other: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Arcs":
        row, column = np.nonzero(matrix)
        first = np.searchsorted(row, np.arange(len(matrix) + 1))
        return cls(first.astype(np.uint32), column.astype(np.uint32), matrix[row, column].astype(np.float32))


class StateBigram(NamedTuple):
    arriving: Arcs
    leaving: Arcs
    staying: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(cls, sequences: Iterable[np.ndarray], states: int) -> "StateBigram":
        counts = np.eye(states)
        for labels in sequences:
            np.add.at(counts, (labels[:-1], labels[1:]), 1)
        totals = counts.sum(axis=1, keepdims=True)
        matrix = np.where(counts >= _RARE * (totals - np.diag(counts)[:, None]), counts / totals, 0)
        staying, prior = np.diag(counts) / (totals[:, 0] + 1), totals[:, 0] / totals.sum()
        return cls(Arcs.of(matrix.T), Arcs.of(matrix), staying.astype(np.float32), prior.astype(np.float32))


@_kernel
def to_gradient(bigram: StateBigram, labels: np.ndarray, posterior: np.ndarray, smoothing: float) -> float:
    """Overwrites `posterior` with the gradient of −F, plus `smoothing` times the cross-entropy's, and gives F.

    `labels` is (pieces, steps), for up to LANES pieces, and `posterior` float32 (pieces, steps, states).
    """
    pieces, steps, states = posterior.shape
    y = np.empty((steps, states, LANES), np.float32)
    for t in range(steps):
        _likelihoods(posterior, t, bigram.prior, y[t])
    anywhere, total = _denominator(bigram, y)
    objective, share = -total[:pieces].sum(), np.float32(smoothing)
    for t in range(steps):
        for piece in range(pieces):
            for state in range(states):
                posterior[piece, t, state] = share * posterior[piece, t, state] + anywhere[t, state, piece]
    for piece in range(pieces):
        state_of_run, aligned, log_likelihood = _numerator(labels[piece], y[:, :, piece], bigram.staying)
        objective += log_likelihood
        for t in range(steps):
            for run in range(len(state_of_run)):
                if aligned[t, run]:
                    posterior[piece, t, state_of_run[run]] -= (1 + share) * aligned[t, run]
    return objective


@_kernel
def _likelihoods(posterior: np.ndarray, step: int, prior: np.ndarray, y: np.ndarray) -> None:
    """y = √(posterior / prior), for one step. The root makes up for the overlap of neighbouring steps' windows."""
    row = np.ones(len(prior), np.float32)
    for lane in range(LANES):
        given = posterior[lane, step] if lane < len(posterior) else prior
        for state in range(len(prior)):
            row[state] = np.sqrt(given[state] / prior[state] + _FLOOR)
        for state in range(len(prior)):
            y[state, lane] = row[state]


@_kernel
def _numerator(
    labels: np.ndarray, y: np.ndarray, staying: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """A *run* is a stretch of equal labels. Gives each run's state, γ (steps, runs), and ln P."""
    steps = len(labels)
    run = np.zeros(steps, np.int64)
    for t in range(1, steps):
        run[t] = run[t - 1] + (labels[t] != labels[t - 1])
    state = np.empty(run[-1] + 1, np.int64)
    state[run] = labels
    stay = staying[state]
    emission, alpha, beta = np.zeros((3, steps, len(state) + 1))  # a column of zeros, beside both ends
    reach = [range(0)] * steps
    total = 0.0
    for t in range(steps):
        reach[t], scale = range(run[max(t - _TOLERANCE, 0)], run[min(t + _TOLERANCE, steps - 1)] + 1), 0.0
        for r in reach[t]:
            emission[t, r] = y[t, state[r]]
            arriving = alpha[t - 1, r] * stay[r] + alpha[t - 1, r - 1] * (1 - stay[r - 1]) if t else 1.0
            alpha[t, r] = arriving * emission[t, r]
            scale += alpha[t, r]
        for r in reach[t]:
            alpha[t, r] /= scale
            emission[t, r] /= scale
        total += np.log(scale)
    beta[-1] = 1
    for t in range(steps - 1, 0, -1):
        for r in reach[t - 1]:
            beta[t - 1, r] = (
                stay[r] * emission[t, r] * beta[t, r] + (1 - stay[r]) * emission[t, r + 1] * beta[t, r + 1]
            )
    return state, alpha * beta, total


@_kernel
def _denominator(bigram: StateBigram, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """γ, shaped as `y`, and each lane's ln P. α sums to one at each step, and β is scaled to match."""
    steps, states, _ = y.shape
    gamma = np.empty_like(y)  # until the way back, α before the step's emission and scaling
    carried, scales = np.zeros((states, LANES), np.float32), np.empty((steps, LANES), np.float32)
    scale = each(1)
    for t in range(steps):
        alpha, emission, total = gamma[t], y[t], each(0)
        for state in range(states):
            jumping = each((_LEAK if t else 1) * bigram.prior[state])
            put(alpha, state, _gather(bigram.arriving, state, carried) * scale + jumping)
        for state in range(states):
            put(carried, state, get(alpha, state) * get(emission, state))
            total = total + get(carried, state)
        put(scales, t, total)
        scales[t] = 1 / scales[t]
        scale = get(scales, t)
    beta = np.ones((states, LANES), np.float32)
    for t in range(steps - 1, -1, -1):
        alpha, emission, scale, jumping = gamma[t], y[t], get(scales, t), each(0)
        for state in range(states):
            put(carried, state, get(beta, state) * get(emission, state) * scale)
            put(alpha, state, get(alpha, state) * get(carried, state))
            jumping = jumping + get(carried, state) * each(_LEAK * bigram.prior[state])
        for state in range(states):
            put(beta, state, _gather(bigram.leaving, state, carried) + jumping)
    return gamma, -np.log(scales).sum(axis=0)


@njit(cache=True, nogil=True, forceinline=True, _nrt=False)
def _gather(arcs: Arcs, row: int, x: np.ndarray) -> Any:
    """One row of arcs @ x."""
    total = each(0)
    for arc in range(arcs.first[row], arcs.first[row + 1]):
        total = total + each(arcs.probability[arc]) * get(x, arcs.other[arc])
    return total
