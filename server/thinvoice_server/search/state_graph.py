"""Expands a graph of units into one of HMM states, which the search and Baum-Welch both walk."""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinvoice_server.acoustics.hmm import MOVE, SKIP, STAY, HmmSet
from thinvoice_server.search.unit_graph import UnitGraph
from thinvoice_server.tensors import frozen

ENDING_STATES = 3
"""Audio may be cut this many states before the end of a word."""
TIMELESS = -1
"""In place of a transition, on an arc that leaves a junction or a label."""


class StateGraph(NamedTuple):
    """Nodes come in the order of their units, and arcs in the order of their sources."""

    state: np.ndarray
    """int32 (nodes,): an HMM state, JUNCTION or LABEL."""
    origin: np.ndarray
    """int32 (nodes,): the node of the unit graph."""
    may_end: np.ndarray
    """bool (nodes,): late enough in its unit for the unit's final cost to apply."""
    source: np.ndarray
    """int32 (arcs,)"""
    target: np.ndarray
    transition: np.ndarray
    """int32 (arcs,): an index into the flattened transition probabilities, or TIMELESS."""
    cost: np.ndarray
    """float32 (arcs,): the unit graph's."""


def expand_units(units: UnitGraph, hmms: HmmSet) -> StateGraph:
    order = np.argsort(units.arcs[:, 0], kind="stable")
    arrays = units.nodes, units.arcs[order], units.arc_cost[order], hmms.chains, hmms.transitions
    return StateGraph(*_expand(*map(frozen, arrays), len(hmms.pauses)))


@njit(cache=True, nogil=True)
def _expand(
    nodes: np.ndarray,
    arcs: np.ndarray,
    arc_cost: np.ndarray,
    chains: np.ndarray,
    transitions: np.ndarray,
    pauses: int,
) -> tuple:
    first = np.zeros(len(nodes) + 1, np.int32)
    for node in range(len(nodes)):
        left, unit, right = nodes[node]
        length = 1
        while unit >= 0 and length < chains.shape[3] and chains[left, unit, right, length] >= 0:
            length += 1
        first[node + 1] = first[node] + length
    state, origin, may_end = (
        np.empty(first[-1], np.int32),
        np.empty(first[-1], np.int32),
        np.empty(first[-1], np.bool_),
    )
    made = np.empty((3, 3 * first[-1] + len(arcs)), np.int32)
    cost = np.zeros(made.shape[1], np.float32)
    count = arc = 0
    for node in range(len(nodes)):
        left, unit, right = nodes[node]
        last = first[node + 1] - 1
        for here in range(first[node], last + 1):
            state[here] = unit if unit < 0 else chains[left, unit, right, here - first[node]]
            origin[here] = node
            may_end[here] = unit < pauses or last - here < ENDING_STATES
            for step in (STAY, MOVE, SKIP):
                if unit >= 0 and here + step <= last and transitions[state[here], step] > 0:
                    made[0, count], made[1, count], made[2, count] = here, here + step, 3 * state[here] + step
                    count += 1
        while arc < len(arcs) and arcs[arc, 0] == node:
            made[0, count], made[1, count] = last, first[arcs[arc, 1]]
            made[2, count] = TIMELESS if unit < 0 else 3 * state[last] + MOVE
            cost[count] = arc_cost[arc]
            count += 1
            arc += 1
    return state, origin, may_end, made[0, :count], made[1, :count], made[2, :count], cost[:count]
