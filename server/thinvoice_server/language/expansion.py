"""From JSGF rules to one automaton, by writing each rule out wherever it is referred to.

An item is laid between two given states. It adds no arc into the first and none out of the second, so
alternatives can share both without a loop in one leaking into another.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from thinvoice_server.language.jsgf import MAX_ITEMS, Choice, Item, Reference, Repeat, Rules, Series, Tagged
from thinvoice_shared.errors import LimitError

MAX_DEPTH = 250
"""Of sequences, alternatives, operators and references inside one another."""

START, ACCEPT = 0, 1
COST_UNIT = 1e-4
"""Nats. Costs are whole units until the word graph is made, so that equal ones compare equal."""

SKIP, CLOSE, RECURSE = -1, -2, -3
"""Labels of arcs that say no word: a plain one, the end of a scope, and a jump back to a rule's start."""


class Scope(NamedTuple):
    """One written-out copy of a tagged item or, with no tag, of a recursive rule. Scope 0 is the sentence."""

    parent: int
    tag: str | None


@dataclass
class Automaton:
    arcs: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    """(source, target, label, cost, scope), preferred ones first. A label from 0 up is a word's id."""
    word_ids: dict[str, int] = field(default_factory=dict)
    states: int = 2
    scopes: list[Scope] = field(default_factory=lambda: [Scope(0, None)])
    rule_scopes: dict[int, int] = field(default_factory=dict)
    """The scope of the recursive rule that starts at a state."""

    def add_state(self) -> int:
        self.states += 1
        return self.states - 1

    def add_scope(self, parent: int, tag: str | None) -> int:
        self.scopes.append(Scope(parent, tag))
        return len(self.scopes) - 1


def expand(rules: Rules) -> Automaton:
    """The automaton of all the public rules."""
    sizes = _acyclic_sizes(rules)
    public = [name for name, rule in rules.by_name.items() if rule.public]
    expander = _Expander(rules, recursive=rules.by_name.keys() - sizes)
    if sum(sizes.get(name, 0) for name in public) > MAX_ITEMS:
        raise _too_large()
    for name in public:
        expander.lay(Reference(name, 0), START, ACCEPT, cost=0, scope=0, depth=0, tail_from=0)
    return expander.automaton


def _acyclic_sizes(rules: Rules) -> dict[str, int]:
    """The size when written out of each rule that leads to no recursion."""
    order = TopologicalSorter(
        {name: {r.name for r in rule.references} for name, rule in rules.by_name.items()}
    )
    with suppress(CycleError):
        order.prepare()
    sizes: dict[str, int] = {}
    while ready := order.get_ready():
        for name in ready:
            rule = rules.by_name[name]
            sizes[name] = min(rule.size + sum(sizes[r.name] for r in rule.references), MAX_ITEMS + 1)
        order.done(*ready)
    return sizes


def _too_large() -> LimitError:
    return LimitError(f"the grammar has more than {MAX_ITEMS:,} items once its rules are written out")


class _Expander:
    def __init__(self, rules: Rules, recursive: set[str]) -> None:
        self.rules = rules
        self.recursive = recursive
        self.automaton = Automaton()
        self.open_rules: dict[str, tuple[int, int]] = {}
        """The recursive rules being written out, each with its first state and its depth."""
        self.size = 0
        self.offset = 0

    def lay(
        self, item: Item, start: int, end: int, cost: int, scope: int, depth: int, tail_from: int
    ) -> None:
        """Adds the paths of an item, with `cost` on the first arc of each.

        Nothing follows the item in the rules that were opened at depth `tail_from` or deeper.
        """
        automaton, arcs = self.automaton, self.automaton.arcs
        if isinstance(item, str):
            arcs.append(
                (start, end, automaton.word_ids.setdefault(item, len(automaton.word_ids)), cost, scope)
            )
            return
        depth += 1
        if depth > MAX_DEPTH:
            self.rules.fail(self.offset, f"rules and their items nest more than {MAX_DEPTH} deep", LimitError)
        match item:
            case Series([]):
                arcs.append((start, end, SKIP, cost, scope))
            case Series([*leading, last]):
                for inner in leading:
                    middle = automaton.add_state()
                    self.lay(inner, start, middle, cost, scope, depth, depth)
                    start, cost = middle, 0
                self.lay(last, start, end, cost, scope, depth, tail_from)
            case Choice(alternatives):
                for inner, nats in alternatives:
                    self.lay(inner, start, end, cost + round(nats / COST_UNIT), scope, depth, tail_from)
            case Repeat(inner):
                before, after = automaton.add_state(), automaton.add_state()
                self.lay(inner, before, after, 0, scope, depth, depth)
                arcs += [(start, before, SKIP, cost, scope), (after, before, SKIP, 0, scope)]
                arcs.append((after, end, SKIP, 0, scope))
            case Tagged(inner, tag):
                after, scope = automaton.add_state(), automaton.add_scope(scope, tag)
                self.lay(inner, start, after, cost, scope, depth, tail_from)
                arcs.append((after, end, CLOSE, 0, scope))
            case Reference(name, offset) if name in self.open_rules:
                entry, opened_at = self.open_rules[name]
                if opened_at < tail_from:
                    self.rules.fail(
                        offset,
                        f"left recursion or embedded recursion: <{name[:60]}> may occur within itself only "
                        "as the last item; repeat with + or * instead",
                    )
                arcs.append((start, entry, RECURSE, cost, scope))
            case Reference(name, offset):
                rule = self.rules.by_name[name]
                self.size, self.offset = self.size + rule.size, offset
                if self.size > MAX_ITEMS:
                    raise _too_large()
                if name not in self.recursive:
                    self.lay(rule.body, start, end, cost, scope, depth, tail_from)
                    return
                entry, after = automaton.add_state(), automaton.add_state()
                automaton.rule_scopes[entry] = scope = automaton.add_scope(scope, None)
                self.open_rules[name] = entry, depth
                self.lay(rule.body, entry, after, 0, scope, depth, tail_from)
                del self.open_rules[name]
                arcs += [(start, entry, SKIP, cost, scope), (after, end, CLOSE, 0, scope)]
