"""Finds the JSGF tags of a recognised sentence, by matching it against the grammar once more.

Of the ways to match, the cheapest wins. Among equals, earlier alternatives win, and options and loops take as
much as they can, as in a regular expression.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from thinvoice_server.language.expansion import ACCEPT, CLOSE, RECURSE, SKIP, START, Automaton
from thinvoice_shared.errors import LimitError

Ints = TypeVar("Ints", int, np.ndarray)

MAX_STEPS = 300_000
"""For one sentence. Ordinary grammars take about ten a word."""


class TagSpan(NamedTuple):
    """The tag's item matched words[first:stop]."""

    name: str
    first: int
    stop: int


class Tagger:
    """The automaton in flat arrays, which pickle quickly, with its arcs indexed by source and word."""

    def __init__(self, automaton: Automaton) -> None:
        self._word_ids = automaton.word_ids
        self._scopes = automaton.scopes
        self._rule_scopes = automaton.rule_scopes
        source, target, label, cost, scope = np.array(automaton.arcs, np.int64).T
        keys = self._key(source, np.maximum(label, SKIP))
        by_key = np.argsort(keys, kind="stable")
        self._keys, self._by_key, self._target, self._label, self._cost, self._scope = (
            array("q", column.tobytes()) for column in (keys[by_key], by_key, target, label, cost, scope)
        )

    @property
    def nbytes(self) -> int:
        """Roughly."""
        return 48 * len(self._keys) + 100 * (len(self._word_ids) + len(self._scopes))

    def __call__(self, words: Sequence[str]) -> list[TagSpan]:
        """In the order in which they end, inner ones first. A tag whose item matched no word is left out."""
        spans: list[TagSpan] = []
        begun: dict[int, list[tuple[str, int]]] = {}  # for each open scope, the tags that end with it
        position = 0
        for arc in self._best_path(words):
            label, scope = self._label[arc], self._scope[arc]
            if label == CLOSE:
                ending = reversed(begun.pop(scope, []))
                spans += [TagSpan(tag, first, position) for tag, first in ending if first < position]
            elif label != SKIP:
                opened = scope
                while opened and opened not in begun:
                    parent, tag = self._scopes[opened]
                    begun[opened], opened = [(tag, position)] if tag else [], parent
                if label == RECURSE:  # the tags around the reference end only when the whole rule does
                    rule = self._rule_scopes[self._target[arc]]
                    around: list[tuple[str, int]] = []
                    while scope != rule:
                        around[:0], scope = begun.pop(scope), self._scopes[scope].parent
                    begun[rule] += around
                else:
                    position += 1
        return spans

    def _best_path(self, words: Sequence[str]) -> list[int]:
        """Dijkstra's algorithm over (position, state), depth first among equals. Empty if there is none."""
        ids = [self._word_ids.get(word) for word in words] + [None]
        newest_first = count(0, -1)
        came_from: dict[tuple[int, int], tuple[int, tuple[int, int]]] = {}
        origin = (0, START)
        heap = [(0, next(newest_first), origin, -1, origin)]
        while heap:
            cost, _, place, arc, previous = heappop(heap)
            if place in came_from:
                continue
            came_from[place] = arc, previous
            position, state = place
            if state == ACCEPT and position == len(words):
                path = []
                while place != origin:
                    arc, place = came_from[place]
                    path.append(arc)
                return path[::-1]
            arcs = self._arcs(state, SKIP) + self._arcs(state, ids[position])
            for arc in sorted(arcs, reverse=True):
                reached = position + (self._label[arc] >= 0), self._target[arc]
                heappush(heap, (cost + self._cost[arc], next(newest_first), reached, arc, place))
            if next(newest_first) < -MAX_STEPS:
                raise LimitError(f"the grammar is too ambiguous to find its tags in {MAX_STEPS:,} steps")
        return []

    def _arcs(self, state: int, label: int | None) -> list[int]:
        if label is None:
            return []
        key = self._key(state, label)
        return self._by_key[bisect_left(self._keys, key) : bisect_left(self._keys, key + 1)].tolist()

    @staticmethod
    def _key(state: Ints, label: Ints) -> Ints:
        return (state << 32) + label
