"""A dynamic Bayesian network over articulatory features, flattened for the Viterbi algorithm.

A *joint state* gives each feature a value. Of the 8,640 that six features allow, dependencies leave a few
dozen that can be reached, so the network becomes one small matrix of transitions and the search is exact.
State 0 is silence, and every path sets out from it.

The limits below keep every sum inside 16 bits: a state is never further behind the best than one transition
and one step's evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.tensors import check_array, check_range, frozen

DEAREST = 500 * COST_PER_NAT
"""The most that a transition or a step's evidence costs."""
_UNREACHED = 2 * DEAREST


@dataclass(frozen=True, eq=False)
class Dbn:
    parents: np.ndarray
    """bool (6, 6): whether the row's feature depends on the column's within a step."""
    values: np.ndarray
    """uint8 (states, 6)"""
    transitions: np.ndarray
    """int16 (states, states): the cost of going from the row to the column."""

    @property
    def states(self) -> int:
        return len(self.values)

    @cached_property
    def start(self) -> np.ndarray:
        """The scores before the first step."""
        return frozen(np.where(np.arange(self.states), _UNREACHED, 0), np.int16)

    def advance(self, scores: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the last step's scores and int16 `evidence` (steps, states), which is from 0 to DEAREST.

        Gives each step's scores, int16 (steps, states): how far the best path to each state is behind the
        best of all. And int32 (steps,): what each step added to the cost of the best of all.
        """
        return _advance(frozen(scores), frozen(self.transitions), frozen(evidence))

    def trace(self, scores: np.ndarray, last: int | None = None) -> np.ndarray:
        """int16 (steps,): the best path through these scores, or the best that ends in the state `last`."""
        if not len(scores):
            return np.empty(0, np.int16)
        end = int(scores[-1].argmin()) if last is None else last
        return _trace(frozen(scores), frozen(self.transitions), end)

    def viterbi(self, evidence: np.ndarray) -> np.ndarray:
        return self.trace(self.advance(self.start, evidence)[0])

    def tensors(self) -> dict[str, np.ndarray]:
        return {"edges": self.parents, "values": self.values, "transitions": self.transitions}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "Dbn":
        parents, values, transitions = tensors["edges"], tensors["values"], tensors["transitions"]
        check_array("edges", parents, np.bool_, (len(FEATURES), len(FEATURES)))
        check_array("values", values, np.uint8, (None, len(FEATURES)))
        check_range("the number of joint states", np.array(len(values)), 1, np.iinfo(np.int16).max)
        for column, (name, known) in zip(values.T, FEATURES.items(), strict=True):
            check_range(name, column, 0, len(known) - 1)
        check_array("transitions", transitions, np.int16, (len(values), len(values)))
        check_range("transitions", transitions, 0, DEAREST)
        return cls(parents, values, transitions)


@njit(cache=True, nogil=True)
def _advance(
    last: np.ndarray, transitions: np.ndarray, evidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """δ_t(j) = min over i of (δ_t-1(i) + a(i, j)) + b_t(j). Without back pointers, this is vector code."""
    steps, states = evidence.shape
    scores, increments = np.empty((steps, states), np.int16), np.empty(steps, np.int32)
    before, arriving = last.copy(), np.empty(states, np.int16)
    for step in range(steps):
        arriving[:] = _UNREACHED
        for source in range(states):
            score, leaving = before[source], transitions[source]
            for target in range(states):
                arriving[target] = min(arriving[target], np.int16(score + leaving[target]))
        least = _UNREACHED
        for state in range(states):
            arriving[state] += evidence[step, state]
            least = min(least, arriving[state])
        for state in range(states):
            scores[step, state] = before[state] = arriving[state] - least
        increments[step] = least
    return scores, increments


@njit(cache=True, nogil=True)
def _trace(scores: np.ndarray, transitions: np.ndarray, last: int) -> np.ndarray:
    """Each back pointer is found again when it is needed."""
    path = np.empty(len(scores), np.int16)
    path[-1] = last
    for step in range(len(scores) - 2, -1, -1):
        least = 1 << 30
        for source in range(len(transitions)):
            cost = scores[step, source] + transitions[source, path[step + 1]]
            if cost < least:
                least, path[step] = cost, source
    return path
