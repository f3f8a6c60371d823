"""Compiles what may be said, be it a grammar, an n-gram model or one transcript, for one acoustic model."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from platformdirs import user_cache_path

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.state_graph import TIMELESS, expand_units
from thinvoice_server.search.unit_graph import LABEL, PAUSE, expand_words
from thinvoice_server.tensors import frozen, load_tensors, save_tensors
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_shared.request import Grammar

if TYPE_CHECKING:
    from thinvoice_server.language.grammar import ParsedGrammar

NEVER = 1 << 28
"""The cost of what cannot happen; a few of them still add up within 32 bits."""
MOST_EXPANDED_ARCS = 40_000
"""Of a grammar's word graph: about 12,000 unlike phrases."""
IN_WORD, IN_PAUSE, IN_LAST_PAUSE = range(3)
"""Where a node lies. No word can follow the last pause."""
FIRST_ARC, WORD_OR_PLACE, FINAL_COST = range(3)
TARGET, COST, TARGET_STATE = range(3)


class DecodingGraph(NamedTuple):
    """What the beam search walks. A node's arcs come cheapest first, and can be pruned on their own."""

    nodes: np.ndarray
    """int32 (nodes + 1, 3): FIRST_ARC, a label's word or a state's place, FINAL_COST."""
    arcs: np.ndarray
    """int32 (arcs, 3): TARGET, COST, and TARGET_STATE: an HMM state, JUNCTION or LABEL."""


@dataclass(frozen=True)
class Language:
    graph: DecodingGraph
    words: tuple[str, ...]
    ngram: NGram | None = None
    """For dictation or a large grammar. The graph is then a loop over its words, and each label applies it."""
    grammar: "ParsedGrammar | None" = None

    @property
    def is_dictation(self) -> bool:
        return self.ngram is not None and self.grammar is None

    @property
    def nbytes(self) -> int:
        arrays = *self.graph, *(self.ngram.tables if self.ngram else ())
        return sum(each.nbytes for each in arrays) + (self.grammar.nbytes if self.grammar else 0)


def compile_language(model: Model, grammar: Grammar | None = None, *, ngram: NGram | None = None) -> Language:
    """Without a grammar or an n-gram model of the caller's, the model's own language."""
    if grammar is not None:
        from thinvoice_server.language.grammar import parse  # dictation starts sooner without the parser

        return _compile_grammar(model, parse(grammar), model.pronouncer.with_extra(grammar.pronunciations))
    if ngram is not None:
        return Language(_compile_vocabulary(model, ngram), ngram.words, ngram)
    if model.ngram is not None:
        return Language(_cached_vocabulary(model, model.ngram), model.ngram.words, model.ngram)
    return compile_words(model, WordGraph.loop(model.pronouncer.lexicon))


def compile_words(model: Model, words: WordGraph) -> Language:
    return Language(_compile(model, words, model.pronouncer), words.words)


def _compile_grammar(model: Model, grammar: "ParsedGrammar", pronouncer: Pronouncer) -> Language:
    """A large one is searched as dictation is, so that its graph grows with its words and not with its sentences."""
    words = grammar.graph
    if len(words.word) <= MOST_EXPANDED_ARCS or not words.is_deterministic:
        return Language(_compile(model, words, pronouncer), words.words, grammar=grammar)
    ngram = NGram.allowing(words)
    return Language(_compile(model, _loop(ngram), pronouncer), ngram.words, ngram, grammar)


def _cached_vocabulary(model: Model, ngram: NGram) -> DecodingGraph:
    """The model's own vocabulary takes seconds to compile, so its graph is kept, by model and by compiler."""
    if not model.id:
        return _compile_vocabulary(model, ngram)
    sources = [
        Path(__file__).with_name(f"{name}.py").read_bytes()
        for name in ("compiler", "state_graph", "unit_graph")
    ]
    key = hashlib.sha256(repr((model.id, model.search, sources)).encode()).hexdigest()[:32]
    path = user_cache_path("thinvoice") / f"{key}.graph.safetensors"
    with suppress(ModelError):
        return DecodingGraph(**load_tensors(path))
    graph = _compile_vocabulary(model, ngram)
    with suppress(OSError):  # a read-only home costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        save_tensors(path, graph._asdict())
    return graph


def _compile_vocabulary(model: Model, ngram: NGram) -> DecodingGraph:
    """A word's unigram cost leads a path through the tree; at the label the n-gram's cost replaces it."""
    return _compile(model, _loop(ngram), model.pronouncer, look_ahead=ngram.unigram_costs)


def _loop(ngram: NGram) -> WordGraph:
    ids = np.array(list(ngram.spoken), np.int32)
    if not len(ids):
        raise InputError("the language model has no words")
    zeros = np.zeros(len(ids), np.int32)
    return WordGraph(ngram.words, zeros, zeros, ids, ngram.unigram_costs[ids], np.zeros(1, np.float32))


def _compile(
    model: Model, words: WordGraph, pronouncer: Pronouncer, look_ahead: np.ndarray | None = None
) -> DecodingGraph:
    hmms, settings = model.hmms, model.search
    used = set(words.word.tolist())
    pronunciations = [
        hmms.spell(word, pronouncer(word)) if i in used else [] for i, word in enumerate(words.words)
    ]
    units = expand_words(words, pronunciations, hmms)
    states = expand_units(units, hmms)
    word, unit = units.nodes[states.origin, 0], units.nodes[states.origin, 1]

    entry_cost = np.zeros(len(unit), np.float32)
    says_word, says_pause = (unit == LABEL) & (word != PAUSE), (unit == LABEL) & (word == PAUSE)
    entry_cost[says_pause] = settings.pause_cost
    entry_cost[(unit >= 0) & (unit < len(hmms.pauses))] = -settings.pause_bonus
    if look_ahead is None:
        entry_cost[says_word] = settings.grammar_word_cost
    else:
        entry_cost[says_word] = settings.word_cost - settings.language_weight * look_ahead[word[says_word]]
    transition_cost = -settings.transition_weight * np.log(np.maximum(hmms.transitions.ravel(), 1e-9))
    cost = _to_cost(
        settings.language_weight * states.cost
        + np.where(states.transition == TIMELESS, 0, transition_cost[states.transition])
        + entry_cost[states.target]
    )
    order = np.argsort((states.source.astype(np.int64) << 32) + cost, kind="stable")

    nodes = np.zeros((len(unit) + 1, 3), np.int32)
    nodes[1:, FIRST_ARC] = np.cumsum(np.bincount(states.source, minlength=len(unit)))
    place = np.where(
        units.complete[states.origin], IN_LAST_PAUSE, np.where(unit < len(hmms.pauses), IN_PAUSE, IN_WORD)
    )
    nodes[:-1, WORD_OR_PLACE] = np.where(unit == LABEL, word, place)
    final_cost = np.where(states.may_end, units.final_cost[states.origin], np.inf)
    nodes[:-1, FINAL_COST] = _to_cost(settings.language_weight * final_cost)
    arcs = np.column_stack((states.target, cost, states.state[states.target]))[order]
    return DecodingGraph(frozen(nodes), frozen(arcs))


def _to_cost(nats: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(nats * COST_PER_NAT, -NEVER, NEVER)).astype(np.int32)
