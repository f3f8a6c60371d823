"""Expands a graph of words into a graph of units in context.

Between words lie *junctions*, one for each state of the word graph, last unit before it and first unit
after it. The words that leave a junction share a prefix tree. As soon as a path can only be one word, it
passes that word's *label*, and goes on into an ending that it shares with other words:

    junction ─▶ s ─▶ t ─┬▶ (stop)  ─▶ aa ─▶ p, for each right context ─▶ junctions
                        └▶ (start) ─▶ aa ─▶ r ─▶ t, for each right context ─▶ junctions

Costs are pushed towards the root, so a path pays early for the likeliest word that it can still become.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_shared.errors import LimitError

JUNCTION, LABEL = -1, -2
"""In place of a unit: nodes that take no time."""
PAUSE = -1
"""In place of a word."""
MOST_NODES = 4_000_000

Units = tuple[int, ...]
_Arcs = list[tuple[int, float]]


@dataclass(frozen=True)
class UnitGraph:
    """Node 0 is the junction where all paths start. Costs are nats of the word graph."""

    nodes: np.ndarray
    """int32 (nodes, 3): left context, unit, right context. For a label: the word, LABEL, 0."""
    arcs: np.ndarray
    """int32 (arcs, 2): source and target."""
    arc_cost: np.ndarray
    final_cost: np.ndarray
    """float32 (nodes,): of ending in this unit; infinite where a sentence cannot."""
    complete: np.ndarray
    """bool (nodes,): a pause after a sentence that no word can follow."""


class _Entry(NamedTuple):
    units: Units
    word: int
    target: int
    cost: float


class _Prefix:
    """The words that share their first `depth + 1` units; the last of those is `unit`."""

    __slots__ = ("children", "labelled", "unit")

    def __init__(self, entries: Sequence[_Entry], depth: int) -> None:
        self.unit = entries[0].units[depth]
        self.labelled: list[tuple[_Entry, Units]] = []
        longer = []
        for entry in entries:
            # Past the first unit, paths from different words before this one meet at the same label.
            if len(entry.units) == depth + 1 or (depth and len(entries) == 1):
                self.labelled.append((entry, entry.units[depth:]))
            else:
                longer.append(entry)
        self.children = _Prefix.all_of(longer, depth + 1) if longer else []

    @staticmethod
    def all_of(entries: Iterable[_Entry], depth: int) -> list["_Prefix"]:
        by_unit = defaultdict(list)
        for entry in entries:
            by_unit[entry.units[depth]].append(entry)
        return [_Prefix(group, depth) for group in by_unit.values()]


def expand_words(
    words: WordGraph, pronunciations: Sequence[Sequence[Units]], hmms: HmmSet, *, share: bool = True
) -> UnitGraph:
    """`pronunciations` follows `words.words`. With `share`, contexts that have the same states share a node.

    Without it the graph holds for any tying of the same contexts, as training needs.
    """
    return _Builder(words, pronunciations, hmms, share).build()


class _Builder:
    def __init__(
        self, words: WordGraph, pronunciations: Sequence[Sequence[Units]], hmms: HmmSet, share: bool
    ) -> None:
        self._hmms = hmms
        self._contexts = hmms.contexts
        self._chain_of: Callable[[tuple[int, int, int]], Hashable] = (
            _Memo(lambda triple: hmms.chains[triple].tobytes()).__getitem__ if share else tuple
        )
        self._stop_cost = words.final.tolist()
        entries: list[list[_Entry]] = [[] for _ in self._stop_cost]
        columns = (words.source, words.word, words.target, words.cost)
        for source, word, target, cost in zip(*(column.tolist() for column in columns), strict=True):
            entries[source] += [_Entry(units, word, target, cost) for units in pronunciations[word]]
        self._roots: list[dict[int, list[_Prefix]]] = []
        for leaving in entries:
            by_context: dict[int, list[_Prefix]] = {0: []}  # a pause may follow any word
            for root in _Prefix.all_of(leaving, 0):
                by_context.setdefault(self._contexts[root.unit], []).append(root)
            self._roots.append(by_context)

        self._nodes: list[int] = []
        self._arcs: list[int] = []
        self._arc_costs: list[float] = []
        self._final: dict[int, float] = {}
        self._complete: list[int] = []
        self._unbuilt: list[tuple[int, tuple[int, int, int]]] = []
        self._junction = _Memo(self._new_junction)
        self._pause = _Memo(self._new_pause)
        self._label = _Memo(self._new_label)
        self._ending = _Memo(self._new_ending)
        self._branch: dict[Hashable, tuple[int, float]] = {}
        self._last_unit: dict[Hashable, int] = {}

    def build(self) -> UnitGraph:
        start = self._add(0, JUNCTION, 0)
        for right in self._roots[0]:
            self._unbuilt.append((start, (0, 0, right)))
        while self._unbuilt:
            node, (state, left, right) = self._unbuilt.pop()
            for root in self._roots[state][right]:
                self._link(node, self._enter(root, left))
            if right == 0:
                self._link(node, [(self._pause[state], 0.0)])
        count = len(self._nodes) // 3
        final_cost, complete = np.full(count, inf, np.float32), np.zeros(count, bool)
        final_cost[list(self._final)] = list(self._final.values())
        complete[self._complete] = True
        nodes, arcs = (
            np.array(self._nodes, np.int32).reshape(-1, 3),
            np.array(self._arcs, np.int32).reshape(-1, 2),
        )
        return UnitGraph(nodes, arcs, np.array(self._arc_costs, np.float32), final_cost, complete)

    def _add(self, left: int, unit: int, right: int, arcs: _Arcs | None = None) -> int:
        node = len(self._nodes) // 3
        if node == MOST_NODES:
            raise LimitError(
                f"the grammar expands to more than {MOST_NODES:,} units; use fewer or shorter phrases"
            )
        self._nodes += left, unit, right
        if arcs:
            self._link(node, arcs)
        return node

    def _link(self, source: int, arcs: _Arcs) -> None:
        for target, cost in arcs:
            self._arcs += source, target
            self._arc_costs.append(cost)

    def _new_junction(self, key: tuple[int, int, int]) -> int:
        node = self._add(0, JUNCTION, 0)
        self._unbuilt.append((node, key))
        return node

    def _new_pause(self, state: int) -> int:
        roots = self._roots[state]
        onward = self._add(0, JUNCTION, 0)
        for same_context in roots.values():
            for root in same_context:
                self._link(onward, self._enter(root, 0))
        pauses = [self._add(0, unit, 0, [(onward, 0.0)]) for unit in self._hmms.pauses]
        for pause in pauses:
            self._link(pause, [(pauses[0], 0.0)])  # silence goes round, to last any time
            self._final[pause] = self._stop_cost[state]
        if not any(roots.values()):
            self._complete += pauses
        return self._add(PAUSE, LABEL, 0, [(pause, 0.0) for pause in pauses])

    def _enter(self, prefix: _Prefix, left: int) -> _Arcs:
        """The nodes that begin `prefix.unit` after `left`, each with the cost of its likeliest word."""
        arcs = [
            (self._label[entry.word, left, rest, entry.target], entry.cost) for entry, rest in prefix.labelled
        ]
        alike = defaultdict(list)
        for child in prefix.children:
            alike[self._chain_of((left, prefix.unit, self._contexts[child.unit]))].append(child)
        for chain, children in alike.items():
            key = chain, *children
            if key not in self._branch:
                self._branch[key] = self._new_branch(left, prefix.unit, children)
            arcs.append(self._branch[key])
        return arcs

    def _new_branch(self, left: int, unit: int, children: list[_Prefix]) -> tuple[int, float]:
        arcs = [arc for child in children for arc in self._enter(child, self._contexts[unit])]
        best = min(cost for _, cost in arcs)
        right = self._contexts[children[0].unit]
        return self._add(left, unit, right, [(node, cost - best) for node, cost in arcs]), best

    def _new_label(self, key: tuple[int, int, Units, int]) -> int:
        return self._add(key[0], LABEL, 0, self._ending[key[1:]])

    def _new_ending(self, key: tuple[int, Units, int]) -> _Arcs:
        """The nodes that begin the rest of a word."""
        left, (unit, *rest), target = key
        if rest:
            onward = self._ending[self._contexts[unit], tuple(rest), target]
            return [(self._add(left, unit, self._contexts[rest[0]], onward), 0.0)]
        alike = defaultdict(list)
        for right in self._roots[target]:
            alike[self._chain_of((left, unit, right))].append(right)
        arcs = []
        for chain, rights in alike.items():
            shared = chain, target, *rights
            if shared not in self._last_unit:
                self._last_unit[shared] = self._new_last_unit(left, unit, rights, target)
            arcs.append((self._last_unit[shared], 0.0))
        return arcs

    def _new_last_unit(self, left: int, unit: int, rights: list[int], target: int) -> int:
        junctions = [(self._junction[target, self._contexts[unit], right], 0.0) for right in rights]
        node = self._add(left, unit, rights[0], junctions)
        if rights[0] == 0:
            self._final[node] = self._stop_cost[target]
        return node


class _Memo(dict):
    """A function's values, each made when first asked for."""

    def __init__(self, make: Callable) -> None:
        self._make = make

    def __missing__(self, key: Hashable) -> object:
        self[key] = value = self._make(key)
        return value
