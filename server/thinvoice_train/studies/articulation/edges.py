"""The paper's ways to choose edges from the data, beside its manual ones."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.stats import entropy

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_train.articulation.structures import Edge
from thinvoice_train.articulation.transitions import SIZES


def mutual_information(labels: np.ndarray, one: int, other: int) -> float:
    """I(X; Y) = H(Y) - H(Y | X), in bits, between two columns of `labels` (steps, 6)."""
    return _entropy(labels, one) - conditional_entropy(labels, one, other)


def conditional_entropy(labels: np.ndarray, child: int, parent: int) -> float:
    """H(Y | X) = H(X, Y) - H(X)"""
    return _entropy(labels, child, parent) - _entropy(labels, parent)


def by_information(labels: np.ndarray) -> list[Edge]:
    """All fifteen pairs, ranked by mutual information, each directed to leave the less conditional entropy.

    H(Y | X) < H(X | Y) just when H(Y) < H(X), so the edges follow one ordering and make no cycle.
    """
    pairs = sorted(combinations(range(len(FEATURES)), 2), key=lambda pair: -mutual_information(labels, *pair))
    return directed(pairs, [_entropy(labels, feature) for feature in range(len(FEATURES))])


def directed(pairs: Sequence[Edge], seniority: Sequence[float]) -> list[Edge]:
    """The same pairs, with the more senior feature of each as the parent."""
    return [(a, b) if (seniority[a], a) < (seniority[b], b) else (b, a) for a, b in pairs]


def _entropy(labels: np.ndarray, *features: int) -> float:
    cells = np.ravel_multi_index(tuple(labels.T[list(features)]), [SIZES[each] for each in features])
    return float(entropy(np.bincount(cells), base=2))
