"""Embedded training: each feature keeps its sequence of values, but finds its own times for the changes.

canonical   manner   nasal nasal nasal stop  stop        realigned   nasal nasal nasal nasal stop
            voicing  yes   yes   yes   no    no                      yes   yes   no    no    no
"""

import numpy as np

from thinvoice_server.acoustics.evidence import FIRST_VALUE
from thinvoice_train.acoustics.forward_backward import BEAMS, LEAST_OCCUPATION, Occupation, forward_backward

SLACK = 2
"""Steps that a change may move from its phone boundary. The edges of silence, which is shared, stay."""
_BARRED = np.iinfo(np.int16).max


def realign(labels: np.ndarray, value_costs: np.ndarray) -> np.ndarray:
    """One utterance's canonical `labels` (steps, 6), with each change moved to where the costs put it."""
    features = zip(labels.T, np.split(value_costs, FIRST_VALUE[1:-1], axis=1), strict=True)
    return np.column_stack([_realign_feature(column, costs) for column, costs in features])


def _realign_feature(column: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Forward-backward over a chain with a node for each stretch of one value, after node 0."""
    starts = np.flatnonzero(np.diff(column.astype(int), prepend=-1))
    values, steps = column[starts], np.arange(len(column))[:, None]
    near = (starts - SLACK <= steps) & (steps < np.append(starts[1:], len(column)) + SLACK)
    allowed = near & ((values == 0) == (column == 0)[:, None])
    nodes = np.arange(len(values) + 1, dtype=np.int32)
    target = np.repeat(nodes[1:], 2)  # 0 → 1, 1 → 1, 1 → 2, 2 → 2 …
    first_arc = np.clip(2 * np.arange(len(nodes) + 1) - 1, 0, len(target))
    log_likelihood, step, node, weight, _ = forward_backward(
        first_arc, target, np.ones(len(target)), nodes == nodes[-1], np.maximum(nodes - 1, 0, dtype=int),
        np.where(allowed, costs[:, values], _BARRED).astype(np.int16, order="C"), BEAMS[-1], LEAST_OCCUPATION,
    )  # fmt: skip
    if not np.isfinite(log_likelihood):
        return column
    return values[Occupation(step, node, weight).likeliest_states() - 1]
