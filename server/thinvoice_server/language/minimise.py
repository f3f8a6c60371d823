"""Merges the states of an automaton that have the same future."""

from collections.abc import Hashable

State = tuple[float, list[tuple[int, int, int]]]
"""The cost of ending there, or infinity, and the arcs that leave it as (word, target, cost)."""


def minimise(states: list[State]) -> list[State]:
    """State 0 stays the start.

    States that lead to no cycle are settled in one pass, from the ends backwards (Revuz). The others are
    split until their classes agree (Moore), or are left unmerged if that takes many rounds.
    """
    classes = [-1] * len(states)

    def future(state: int) -> Hashable:
        final, arcs = states[state]
        return final, *sorted({(word, classes[target], cost) for word, target, cost in arcs})

    settled: dict[Hashable, int] = {}
    for state in _ends_first(states):
        classes[state] = settled.setdefault(future(state), len(settled))

    cyclic = [state for state, number in enumerate(classes) if number < 0]
    round_size = 1 + sum(len(states[state][1]) for state in cyclic)
    count = 1
    for _ in range(4 + 200_000 // round_size):
        split: dict[Hashable, int] = {}
        refined = [split.setdefault((classes[state], future(state)), -1 - len(split)) for state in cyclic]
        if len(split) <= count:
            break
        count = len(split)
        for state, number in zip(cyclic, refined, strict=True):
            classes[state] = number
    else:
        for state in cyclic:
            classes[state] = -1 - state
    return _merge(states, classes)


def _ends_first(states: list[State]) -> list[int]:
    """The states that lead to no cycle, each after all of its targets."""
    sources: list[list[int]] = [[] for _ in states]
    for state, (_, arcs) in enumerate(states):
        for arc in arcs:
            sources[arc[1]].append(state)
    waiting = [len(arcs) for _, arcs in states]
    order = [state for state, count in enumerate(waiting) if not count]
    for state in order:
        for source in sources[state]:
            waiting[source] -= 1
            if not waiting[source]:
                order.append(source)
    return order


def _merge(states: list[State], classes: list[int]) -> list[State]:
    numbers: dict[int, int] = {}
    kept: list[State] = []
    for state, number in zip(states, classes, strict=True):
        if number not in numbers:
            numbers[number] = len(kept)
            kept.append(state)
    return [
        (final, sorted({(word, numbers[classes[target]], cost) for word, target, cost in arcs}))
        for final, arcs in kept
    ]
