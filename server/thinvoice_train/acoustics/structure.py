"""Learning a component's graph from its observations.

A graph's likelihood exceeds that of independent variables by the sum, over its nodes, of the mutual
information I(x ; parents of x). With one parent the best graph is a maximum spanning tree (Chow and Liu).
With two the problem is intractable, and the BTBN paper's Algorithm 1 takes the best families greedily. Its
determinant does not find every cycle, so reachability is tested instead; and since no acyclic graph gives
two parents to every node, single parents finish the job.
"""

import numpy as np
from numba import njit

NO_PARENT = -1
STREAM_WIDTH = 13
"""Parents come from a variable's own stream: statics, velocities, accelerations, or as many other features."""


def learn_graph(levels: np.ndarray, m: int, order: int) -> np.ndarray:
    """int (variables, order) for uint8 levels (observations, variables): parents, the most informative first."""
    parents = np.full((levels.shape[1], 2), NO_PARENT)
    for first in range(0, levels.shape[1] if order else 0, STREAM_WIDTH):
        stream = np.ascontiguousarray(levels[:, first : first + STREAM_WIDTH].T)
        found = chow_liu(stream, m) if order == 1 else greedy_pairs(stream, m)
        parents[first : first + STREAM_WIDTH] = np.where(found == NO_PARENT, NO_PARENT, found + first)
    return parents[:, :order]


@njit(cache=True, nogil=True)
def _entropy(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, m: int, counts: np.ndarray, n_log_n: np.ndarray
) -> float:
    """H(a, b, c), in nats. A variable given twice counts once."""
    counts[:] = 0
    for n in range(len(a)):
        counts[np.uintp((a[n] * m + b[n]) * m + c[n])] += 1
    total = 0.0
    for count in counts:
        total += n_log_n[count]
    return (n_log_n[len(a)] - total) / len(a)


@njit(cache=True, nogil=True)
def _entropies(stream: np.ndarray, m: int, triples: bool) -> np.ndarray:
    """H[i, j, k] for the rows of `stream`, so H[i, j, j] is that of a pair and H[i, i, i] that of one."""
    size, observations = stream.shape
    counts, n_log_n = np.empty(m**3, np.uint32), np.zeros(observations + 1)
    for n in range(1, observations + 1):
        n_log_n[n] = n * np.log(n)
    h = np.zeros((size, size, size))
    for i in range(size):
        for j in range(i, size):
            h[i, j, j] = h[j, i, i] = _entropy(stream[i], stream[j], stream[j], m, counts, n_log_n)
            for k in range(j + 1, size if triples and i < j else 0):
                joint = _entropy(stream[i], stream[j], stream[k], m, counts, n_log_n)
                h[i, j, k] = h[i, k, j] = h[j, i, k] = h[j, k, i] = h[k, i, j] = h[k, j, i] = joint
    return h


@njit(cache=True, nogil=True, inline="always")
def _information(h: np.ndarray, x: int, a: int, b: int) -> float:
    """I(x ; a, b) = H(x) + H(a, b) - H(x, a, b)"""
    return h[x, x, x] + h[a, b, b] - h[x, a, b]


@njit(cache=True, nogil=True)
def chow_liu(stream: np.ndarray, m: int) -> np.ndarray:
    """Prim's algorithm from variable 0, for levels (variables, observations)."""
    h = _entropies(stream, m, False)
    parents = np.full((len(stream), 2), NO_PARENT)
    for _ in range(len(stream) - 1):
        best, child, parent = -np.inf, 0, 0
        for x in range(1, len(stream)):
            for a in range(len(stream)):
                joins = parents[x, 0] == NO_PARENT and (a == 0 or parents[a, 0] != NO_PARENT)
                if joins and _information(h, x, a, a) > best:
                    best, child, parent = _information(h, x, a, a), x, a
        parents[child, 0] = parent
    return parents


@njit(cache=True, nogil=True)
def greedy_pairs(stream: np.ndarray, m: int) -> np.ndarray:
    """Algorithm 1: again and again, the most informative family that closes no cycle."""
    size = len(stream)
    h = _entropies(stream, m, True)
    parents = np.full((size, 2), NO_PARENT)
    reaches = np.eye(size, dtype=np.bool_)
    for pairs in (True, False):
        while True:
            best, child, first, second = -np.inf, -1, 0, 0
            for x in range(size):
                for a in range(size if parents[x, 0] == NO_PARENT else 0):
                    for b in range(a + 1, size) if pairs else range(a, a + 1):
                        if not reaches[x, a] and not reaches[x, b] and _information(h, x, a, b) > best:
                            best, child, first, second = _information(h, x, a, b), x, a, b
            if child < 0:
                break
            if _information(h, child, second, second) > _information(h, child, first, first):
                first, second = second, first
            parents[child, 0], parents[child, 1] = first, second if pairs else NO_PARENT
            for ancestor in range(size):
                if reaches[ancestor, first] or reaches[ancestor, second]:
                    for descendant in range(size):
                        reaches[ancestor, descendant] |= reaches[child, descendant]
    return parents
