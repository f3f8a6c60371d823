"""Estimating the articulatory network's tables by counting, and flattening them into one matrix.

    P(s, f1 … f6 | last step) = P(s | last s) Π P(fk | last fk, parents of k, s)

The silence node s binds the features: when it is on they are all silent, and when it is off none is.
"""

from collections.abc import Sequence

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.dbn import DEAREST, Dbn
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_train.articulation.structures import Edge

SIZES = tuple(map(len, FEATURES.values()))


def estimate_dbn(labels: np.ndarray, edges: Sequence[Edge]) -> Dbn:
    """From labels (steps, 6), with silence between utterances.

    A joint state is reachable if each of its values was seen with its parents' values. The edges may lead to
    parents that were never seen together; those paths are dropped, and the rest share their probability.
    """
    parents = np.zeros((len(SIZES), len(SIZES)), bool)
    for child, parent in edges:
        parents[child, parent] = True
    speaking = (labels[:, 0] > 0).astype(int)
    tables = [
        conditional_table(
            labels[:, feature], size, _context(labels, of), 2 * int(np.prod(np.compress(of, SIZES)))
        )
        for feature, (size, of) in enumerate(zip(SIZES, parents, strict=True))
    ]
    values = np.indices(SIZES, np.uint8).reshape(len(SIZES), -1).T
    values = values[values.all(axis=1) | ~values.any(axis=1)]
    for feature, table in enumerate(tables):
        values = values[table[0, _context(values, parents[feature]), values[:, feature]] > 0]

    speaks = (values[:, 0] > 0).astype(int)
    probability = conditional_table(speaking, 2, 0 * speaking, 1)[speaks[:, None], 0, speaks]
    for table, column, of in zip(tables, values.T, parents, strict=True):
        probability = probability * table[column[:, None], _context(values, of), column]
    return Dbn(parents, values, to_costs(probability))


def joint_states(dbn: Dbn, labels: np.ndarray) -> np.ndarray:
    """int32 (steps,): the joint state with each row's values, or -1."""
    state = np.full(SIZES, -1, np.int32)
    state[tuple(dbn.values.T)] = range(dbn.states)
    return state[tuple(labels.T)]


def to_costs(weights: np.ndarray) -> np.ndarray:
    """int16: each row made a distribution."""
    probability = np.maximum(weights / weights.sum(axis=1, keepdims=True), 1e-300)
    return np.minimum(np.rint(-COST_PER_NAT * np.log(probability)), DEAREST).astype(np.int16)


def _context(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """One number for the silence node and the parents' values."""
    columns = (values[:, 0] > 0, *values.T[parents])
    return np.ravel_multi_index(columns, (2, *np.compress(parents, SIZES)))


def conditional_table(column: np.ndarray, size: int, context: np.ndarray, contexts: int) -> np.ndarray:
    """P(value | last value, context), indexed (last, context, value), backed off to P(value | context)."""
    shape = (size, contexts, size)
    cells = np.ravel_multi_index((np.roll(column, 1), context, column), shape)
    counts = np.bincount(cells, minlength=size * contexts * size).reshape(shape)
    seen = counts.sum(axis=0)
    lower = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return (counts + lower) / (counts.sum(axis=2, keepdims=True) + 1)
