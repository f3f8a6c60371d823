"""Scoring BTBN mixtures. Both kernels compute the same integers.

Shapes, for C components over D variables with M levels and at most r parents:

    levels           uint8 (frames, D + 1)   the last column is zero
    parents          uint8 (C, D, r)         D stands for no parent
    tables           uint8 (C, D, entries)   cost of x given parents p, q at x + M p + M² q
    weights          int16 (C,)              cost of the component
    first_component  int32 (states + 1,)
    the result       int16 (frames, len(states))
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import njit

from thinvoice_server.acoustics import lanes
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.lanes import LANES

IMPOSSIBLE = np.iinfo(np.int16).max
LONGEST_SHUFFLED_TABLE = 256
_TILE = 32
"""States whose costs are written out together: one cache line of each frame's row."""

# Adding two probabilities lowers the smaller cost by this much, given the gap; from 63 on it rounds to zero.
_WIDEST_GAP = 63
_LOG_ADD = np.rint(COST_PER_NAT * np.log1p(np.exp(-np.arange(_WIDEST_GAP + 1) / COST_PER_NAT))).astype(
    np.uint8
)


@njit(cache=True, nogil=True, inline="always")
def table_entry(
    levels: np.ndarray, frame: int, parents: np.ndarray, component: int, variable: int, m: int
) -> int:
    """Where a frame falls in the table of one variable of one component."""
    entry = 0
    for k in range(parents.shape[2] - 1, -1, -1):
        entry = (entry + levels[frame, parents[component, variable, k]]) * m
    return entry + levels[frame, variable]


@njit(cache=True, nogil=True)
def score_plain(
    levels: np.ndarray, m: int, parents: np.ndarray, tables: np.ndarray, weights: np.ndarray,
    first_component: np.ndarray, states: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """One look-up at a time: any M and r, on any processor."""
    costs = np.empty((len(levels), len(states)), np.int16)
    for column, state in enumerate(states):
        for frame in range(len(levels)):
            mixture: int = IMPOSSIBLE
            for component in range(first_component[state], first_component[state + 1]):
                total = weights[component]
                for variable in range(tables.shape[1]):
                    total += tables[
                        component, variable, table_entry(levels, frame, parents, component, variable, m)
                    ]
                mixture = min(mixture, total) - _LOG_ADD[min(abs(mixture - total), _WIDEST_GAP)]
            costs[frame, column] = mixture
    return costs


@njit(cache=True, nogil=True)
def _lane_rows(levels: np.ndarray, m: int, order: int) -> np.ndarray:
    """uint8 (blocks, r + 1, D + 1, 64): levels of 64 frames side by side, times each power of M.

    Rows start on cache lines: a vector that straddles two takes twice as long to load.
    """
    shape = (-(-len(levels) // LANES), order + 1, levels.shape[1], LANES)
    size = shape[0] * shape[1] * shape[2] * LANES
    memory = np.zeros(size + LANES, np.uint8)
    start = -np.int64(memory.ctypes.data) % LANES
    rows = memory[start : start + size].reshape(shape)
    for frame in range(len(levels)):
        for power in range(order + 1):
            place_value = m**power
            for variable in range(levels.shape[1]):
                rows[frame // LANES, power, variable, frame % LANES] = levels[frame, variable] * place_value
    return rows


@njit(cache=True, nogil=True)
def _transpose(found: np.ndarray, count: int, costs: np.ndarray, first: int) -> None:
    for frame in range(np.uintp(len(costs))):
        for row in range(np.uintp(count)):
            costs[frame, np.uintp(first) + row] = found[row, frame]


@cache
def shuffling_scorer(order: int, entries: int) -> Callable[..., np.ndarray]:
    """`score_plain` for 64 frames at a time, compiled for one r and one table length."""

    def score_shuffled(
        levels: np.ndarray, m: int, parents: np.ndarray, tables: np.ndarray, weights: np.ndarray,
        first_component: np.ndarray, states: np.ndarray,
    ) -> np.ndarray:  # fmt: skip
        rows = _lane_rows(levels, m, order)
        variables = tables.shape[1]
        plane = (variables + 1) * LANES
        costs = np.empty((len(levels), len(states)), np.int16)
        found = np.empty((_TILE, len(rows) * LANES), np.int16)
        for column, state in enumerate(states):
            for block in range(len(rows)):
                base = block * (order + 1) * plane
                mixture = lanes.repeat(IMPOSSIBLE)
                for component in range(first_component[state], first_component[state + 1]):
                    total = lanes.repeat(weights[component])
                    for variable in range(variables):
                        entry = lanes.load(rows, base + variable * LANES)
                        for k in range(order):
                            parent = parents[np.uintp(component), variable, k]
                            entry = lanes.add(
                                entry, lanes.load(rows, base + (k + 1) * plane + parent * LANES)
                            )
                        table = (component * variables + variable) * entries
                        total = lanes.add(total, lanes.look_up(tables, table, entries, entry))
                    lower = lanes.minimum(mixture, total)
                    gap = lanes.subtract(lanes.maximum(mixture, total), lower)
                    gap = lanes.to_bytes(lanes.minimum(gap, lanes.repeat(_WIDEST_GAP)))
                    mixture = lanes.subtract(lower, lanes.look_up(_LOG_ADD, 0, 64, gap))
                lanes.store(found, (column % _TILE * len(rows) + block) * LANES, mixture)
            if (column + 1) % _TILE == 0 or column + 1 == len(states):
                _transpose(found, column % _TILE + 1, costs, column - column % _TILE)
        return costs

    # Numba names cached code by its function, so two shapes cached by different processes could share a symbol.
    score_shuffled.__qualname__ += f"_{order}_{entries}"
    return njit(cache=True, nogil=True)(score_shuffled)
