"""Weighted subset construction (Mohri), which also removes the arcs that say no word."""

from heapq import heappop, heappush
from math import inf

from thinvoice_server.language.expansion import ACCEPT, START, Automaton
from thinvoice_server.language.minimise import State
from thinvoice_shared.errors import LimitError

MAX_STEPS = 2_500_000
"""Arcs followed or made."""

Subset = tuple[tuple[int, int], ...]
"""(state, cost still owed), sorted. It lists only states that accept or that can say a word."""


def determinise(automaton: Automaton) -> list[State]:
    """The start state, then every other that lies on the path of a sentence.

    Some grammars have no small deterministic form: "(a | b)* a (a | b) (a | b)" doubles with each further
    bracket. Those keep a separate arc for each way of saying a word.
    """
    subsets = _Subsets(automaton)
    for merge, budget in (True, min(200_000 + 4 * len(automaton.arcs), MAX_STEPS)), (False, MAX_STEPS):
        try:
            return subsets.explore(merge, budget)
        except _OutOfSteps:
            continue
    raise LimitError(f"the grammar's word graph takes more than {budget:,} steps to build; use fewer options")


class _OutOfSteps(Exception):
    pass


class _Subsets:
    def __init__(self, automaton: Automaton) -> None:
        live = _reaching_accept(automaton)
        self.spoken: dict[int, list[tuple[int, int, int]]] = {}
        self.silent: dict[int, list[tuple[int, int]]] = {}
        for source, target, label, cost, _ in automaton.arcs:
            if target not in live:
                continue
            if label < 0:
                self.silent.setdefault(source, []).append((target, cost))
            else:
                self.spoken.setdefault(source, []).append((label, target, cost))
        self.steps_left = 0

    def explore(self, merge: bool, budget: int) -> list[State]:
        self.steps_left = budget
        subsets = [self.closure([(0, START)], 0)]
        numbers = {subsets[0]: 0}
        entered_at: dict[int | None, int] = {}  # the words of a long list all lead to one closure
        states: list[State] = []
        for subset in subsets:
            moves: dict[tuple[int, int], list[tuple[int, int]]] = {}
            final = inf
            for state, owed in subset:
                if state == ACCEPT:
                    final = owed
                for word, target, cost in self.spoken.get(state, ()):
                    moves.setdefault((word, 0 if merge else target), []).append((owed + cost, target))
            arcs = []
            for (word, _), reached in moves.items():
                reached.sort()
                cost = reached[0][0]
                only = reached[0][1] if len(reached) == 1 else None
                if (number := entered_at.get(only)) is None:
                    following = self.closure(reached, cost)
                    number = numbers.setdefault(following, len(subsets))
                    if number == len(subsets):
                        subsets.append(following)
                    if only in self.silent:
                        entered_at[only] = number
                arcs.append((word, number, cost))
            states.append((final, arcs))
            self.spend(len(arcs))
        return states

    def closure(self, heap: list[tuple[int, int]], paid: int) -> Subset:
        """Where silent arcs lead from (cost, state) pairs, by Dijkstra's algorithm."""
        owed: dict[int, int] = {}
        steps = 0
        while heap:
            steps += 1
            cost, state = heappop(heap)
            if state not in owed:
                owed[state] = cost - paid
                for target, extra in self.silent.get(state, ()):
                    heappush(heap, (cost + extra, target))
        self.spend(steps)
        return tuple(sorted([pair for pair in owed.items() if pair[0] in self.spoken or pair[0] == ACCEPT]))

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise _OutOfSteps


def _reaching_accept(automaton: Automaton) -> set[int]:
    sources: list[list[int]] = [[] for _ in range(automaton.states)]
    for arc in automaton.arcs:
        sources[arc[1]].append(arc[0])
    live, pending = {ACCEPT}, [ACCEPT]
    while pending:
        for source in sources[pending.pop()]:
            if source not in live:
                live.add(source)
                pending.append(source)
    return live
