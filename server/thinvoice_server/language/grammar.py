"""From a request's grammar or phrase list to a word graph, and from a recognised sentence to its tags."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from thinvoice_server.language.determinise import determinise
from thinvoice_server.language.expansion import COST_UNIT, expand
from thinvoice_server.language.jsgf import MAX_ITEMS, parse_jsgf
from thinvoice_server.language.minimise import State, minimise
from thinvoice_server.language.tagger import Tagger, TagSpan
from thinvoice_server.language.text import tokens
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.request import Grammar

MAX_CHARACTERS = 8_000_000

_COMMENT = re.compile(r"\s*(?:#(?!\d|JSGF)|//)", re.IGNORECASE)
_JSGF_SYNTAX = re.compile(r"#JSGF|[|<>{}\[\]]", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedGrammar:
    """What a grammar allows, and how it tags that.

    >>> parsed = parse(Grammar("public <order> = a (small | large) {size} latte;"))
    >>> parsed.tags(["a", "large", "latte"])
    [TagSpan(name='size', first=1, stop=2)]
    """

    graph: WordGraph
    tagger: Tagger | None = None

    def tags(self, words: Sequence[str]) -> list[TagSpan]:
        """In the order in which they end. Words that are not a whole sentence of the grammar have none."""
        return self.tagger(words) if self.tagger else []

    @property
    def nbytes(self) -> int:
        """Roughly, for a cache that is bounded in size."""
        graph = 16 * len(self.graph.word) + self.graph.final.nbytes + 70 * len(self.graph.words)
        return graph + (self.tagger.nbytes if self.tagger else 0)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of small objects and no cycles, and searching them would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def parse(grammar: Grammar) -> ParsedGrammar:
    if len(grammar.text) > MAX_CHARACTERS:
        raise LimitError(f"the grammar is longer than {MAX_CHARACTERS:,} characters")
    text = re.sub("\r\n?", "\n", grammar.text.removeprefix("\ufeff"))
    if grammar.syntax == "phrases":
        return ParsedGrammar(_word_graph(*_phrase_tree(text)))
    if grammar.syntax != "jsgf":
        raise InputError(f"a grammar's syntax is 'jsgf' or 'phrases', not {grammar.syntax!r}")
    automaton = expand(parse_jsgf(text))
    graph = _word_graph(list(automaton.word_ids), determinise(automaton))
    return ParsedGrammar(graph, Tagger(automaton) if any(scope.tag for scope in automaton.scopes) else None)


def _phrase_tree(text: str) -> tuple[list[str], list[State]]:
    """The words, and a tree in which phrases share their beginnings."""
    ids: dict[str, int] = {}
    children: dict[tuple[int, str], int] = {}
    arcs: list[list[tuple[int, int, int]]] = [[]]
    ends = set()
    size = 0
    for number, line in enumerate(text.splitlines(), 1):
        if not line or _COMMENT.match(line):
            continue
        if syntax := _JSGF_SYNTAX.search(line):
            raise InputError(
                f"phrases, line {number}, column {syntax.start() + 1}: {syntax[0]!r} is JSGF; "
                "list each phrase in full, or give the text as a grammar"
            )
        words = tokens(line)
        size += len(words) or 1
        if size > MAX_ITEMS:
            raise LimitError(f"phrases, line {number}: the list has more than {MAX_ITEMS:,} words")
        state = 0
        for word in words:
            child = children.setdefault((state, word), len(arcs))
            if child == len(arcs):
                arcs[state].append((ids.setdefault(word, len(ids)), child, 0))
                arcs.append([])
            state = child
        if words:
            ends.add(state)
    return list(ids), [(0 if state in ends else inf, leaving) for state, leaving in enumerate(arcs)]


def _word_graph(words: Sequence[str], states: list[State]) -> WordGraph:
    if not states[0][1]:
        raise InputError("the grammar allows no words to be spoken")
    states = minimise(states)
    arcs = (
        (source, target, words[word], cost * COST_UNIT)
        for source, (_, leaving) in enumerate(states)
        for word, target, cost in leaving
    )
    return WordGraph.from_arcs(arcs, [final * COST_UNIT for final, _ in states])
