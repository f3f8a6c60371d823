"""The forward-backward algorithm over one transcript's graph, with a beam."""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.search.state_graph import TIMELESS, expand_units
from thinvoice_server.search.unit_graph import UnitGraph
from thinvoice_train.acoustics.emissions import Emissions

BEAMS = (120.0, 650.0)
"""Nats. The second, for utterances that the first loses, is nearly all that a double can hold."""
LEAST_OCCUPATION = 0.02


class Occupation(NamedTuple):
    """γ, the probability of being in a state at a step, wherever it is not negligible; latest step first."""

    step: np.ndarray
    state: np.ndarray
    weight: np.ndarray

    def likeliest_states(self) -> np.ndarray:
        """int32 (steps,)"""
        order = np.lexsort((self.weight, self.step))
        return self.state[order][np.append(np.diff(self.step[order]) != 0, True)]


class Expectation(NamedTuple):
    log_likelihood: float
    occupation: Occupation


def without_timeless_nodes(graph: UnitGraph) -> UnitGraph:
    """The same paths, from node 0 through units alone. A transcript's junctions have few arcs to multiply."""
    kept = graph.nodes[:, 1] >= 0
    kept[0] = True
    leaving: list[list[int]] = [[] for _ in kept]
    for source, target in graph.arcs.tolist():
        leaving[source].append(target)

    def units_after(node: int) -> list[int]:
        return [
            unit for target in leaving[node] for unit in ([target] if kept[target] else units_after(target))
        ]

    arcs = [
        (node, unit) for node in np.flatnonzero(kept).tolist() for unit in dict.fromkeys(units_after(node))
    ]
    renumbered = (np.cumsum(kept, dtype=np.int32) - 1)[np.array(arcs)]
    costs = np.zeros(len(arcs), np.float32)
    return UnitGraph(graph.nodes[kept], renumbered, costs, graph.final_cost[kept], graph.complete[kept])


def expect(
    graph: UnitGraph, hmms: HmmSet, emissions: Emissions, observations: np.ndarray, transition_counts: np.ndarray,
    least: float = LEAST_OCCUPATION,
) -> Expectation | None:  # fmt: skip
    """Adds the expected transitions to `transition_counts` (states, 3). None if no path fits the steps."""
    nodes = expand_units(graph, hmms)
    states, column = np.unique(np.maximum(nodes.state, 0), return_inverse=True)
    costs = emissions.costs(observations, states)
    first_arc = np.searchsorted(nodes.source, np.arange(len(column) + 1))
    probability = np.where(
        nodes.transition == TIMELESS, 1.0, hmms.transitions.ravel()[nodes.transition].astype(float)
    )
    is_final = nodes.may_end & np.isfinite(graph.final_cost[nodes.origin])
    for beam in BEAMS:
        log_likelihood, step, node, weight, arc_counts = forward_backward(
            first_arc, nodes.target, probability, is_final, column, costs, beam, least
        )
        if np.isfinite(log_likelihood):
            timed = nodes.transition != TIMELESS
            np.add.at(transition_counts.ravel(), nodes.transition[timed], arc_counts[timed])
            return Expectation(log_likelihood, Occupation(step, nodes.state[node], weight))
    return None


def align(
    graph: UnitGraph, hmms: HmmSet, emissions: Emissions, observations: np.ndarray
) -> np.ndarray | None:
    """int32 (steps,): the likeliest state at each step. None if no path fits, or no state stands out."""
    expectation = expect(graph, hmms, emissions, observations, np.zeros((hmms.states, 3)))
    states = expectation.occupation.likeliest_states() if expectation else None
    return states if states is not None and len(states) == len(observations) else None


@njit(cache=True, nogil=True)
def forward_backward(
    first_arc: np.ndarray, target: np.ndarray, probability: np.ndarray, is_final: np.ndarray, column: np.ndarray,
    costs: np.ndarray, beam: float, least: float,
) -> tuple:  # fmt: skip
    """Paths start at node 0, which takes no time. Node n costs `costs[step, column[n]]`.

    Gives ln P; the steps, nodes and weights of γ; and the expected uses of each arc. α is scaled to a maximum
    of one at each step, and β by the same factors.
    """
    steps, nodes = len(costs), len(column)
    node, alpha, emission = np.empty(8 * nodes, np.int32), np.empty(8 * nodes), np.empty(8 * nodes)
    first = np.zeros(steps + 2, np.int64)  # step t has the entries from first[t + 1] up to first[t + 2]
    node[0], alpha[0], first[1] = 0, 1.0, 1
    arriving, reached = np.zeros(nodes), np.empty(nodes, np.int32)
    log_likelihood = 0.0
    for t in range(steps):
        count, cheapest = 0, 1 << 30
        for entry in range(first[t], first[t + 1]):
            for arc in range(first_arc[node[entry]], first_arc[node[entry] + 1]):
                if arriving[target[arc]] == 0:
                    reached[count] = target[arc]
                    count += 1
                    cheapest = min(cheapest, costs[t, column[target[arc]]])
                arriving[target[arc]] += alpha[entry] * probability[arc]
        end = start = first[t + 1]
        if start + count > len(node):
            node, alpha, emission = _doubled(node), _doubled(alpha), _doubled(emission)
        largest = 1e-300
        for i in range(count):
            emission[start + i] = np.exp((cheapest - costs[t, column[reached[i]]]) / COST_PER_NAT)
            largest = max(largest, arriving[reached[i]] * emission[start + i])
        for i in range(count):
            node[end], emission[end] = reached[i], emission[start + i] / largest
            alpha[end] = arriving[reached[i]] * emission[end]
            arriving[reached[i]] = 0
            end += alpha[end] > np.exp(-beam)
        first[t + 2] = end
        log_likelihood += np.log(largest) - cheapest / COST_PER_NAT

    total = 0.0
    for entry in range(first[steps], first[steps + 1]):
        total += alpha[entry] * is_final[node[entry]]
    arc_counts = np.zeros(len(target))
    room = min(first[-1], int(steps / least) + 1) if least > 0 else first[-1]
    out_step, out_node, out_weight = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    count = 0
    if total == 0 or steps == 0:
        return -np.inf, out_step[:0], out_node[:0], out_weight[:0], arc_counts
    onward, beta = arriving, np.empty(nodes)  # β times the emission, by node, of the step after
    for t in range(steps - 1, -2, -1):
        for entry in range(first[t + 1], first[t + 2]):
            value = is_final[node[entry]] / total if t == steps - 1 else 0.0
            for arc in range(first_arc[node[entry]], first_arc[node[entry] + 1]):
                through = probability[arc] * onward[target[arc]]
                value += through
                arc_counts[arc] += alpha[entry] * through
            beta[entry - first[t + 1]] = value
            if t >= 0 and alpha[entry] * value > least:
                out_step[count], out_node[count], out_weight[count] = t, node[entry], alpha[entry] * value
                count += 1
        if t < steps - 1:
            for entry in range(first[t + 2], first[t + 3]):
                onward[node[entry]] = 0
        for entry in range(first[t + 1], first[t + 2]):
            onward[node[entry]] = beta[entry - first[t + 1]] * emission[entry]
    return log_likelihood + np.log(total), out_step[:count], out_node[:count], out_weight[:count], arc_counts


@njit(cache=True, nogil=True)
def _doubled(array: np.ndarray) -> np.ndarray:
    return np.concatenate((array, array))
