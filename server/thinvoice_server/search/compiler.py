"""Compiles what may be said, be it a grammar, an n-gram model or one transcript, for one acoustic model."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.decoding_graph import DecodingGraph, decoding_graph, spell
from thinvoice_server.search.graph_cache import cached_graph
from thinvoice_shared.errors import InputError
from thinvoice_shared.request import Grammar

if TYPE_CHECKING:
    from thinvoice_server.language.grammar import ParsedGrammar

MOST_EXPANDED_ARCS = 40_000
"""Of a grammar's word graph: about 12,000 unlike phrases."""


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
        graph = cached_graph(model, partial(_compile_vocabulary, model, model.ngram))
        return Language(graph, model.ngram.words, model.ngram)
    return compile_words(model, WordGraph.loop(model.pronouncer.lexicon))


def compile_words(model: Model, words: WordGraph) -> Language:
    return Language(decoding_graph(model, words, spell(words, model.pronouncer, model.hmms)), words.words)


def _compile_grammar(model: Model, grammar: "ParsedGrammar", pronouncer: Pronouncer) -> Language:
    """A large one is searched as dictation is, so that its graph grows with its words and not with its sentences."""
    words = grammar.graph
    pronunciations = spell(words, pronouncer, model.hmms)
    if len(words.word) <= MOST_EXPANDED_ARCS or not words.is_deterministic:
        return Language(decoding_graph(model, words, pronunciations), words.words, grammar=grammar)
    from thinvoice_server.search.gates import Gates  # which brings in SciPy

    gates = Gates(pronunciations, len(model.hmms.units))
    ngram = NGram.allowing(gates.added_to(words))
    graph = decoding_graph(model, _loop(ngram), [[], [], *pronunciations], gates=gates)  # after <s> and </s>
    return Language(graph, ngram.words, ngram, grammar)


def _compile_vocabulary(model: Model, ngram: NGram) -> DecodingGraph:
    """A word's unigram cost leads a path through the tree; at the label the n-gram's cost replaces it."""
    loop = _loop(ngram)
    return decoding_graph(
        model, loop, spell(loop, model.pronouncer, model.hmms), look_ahead=ngram.unigram_costs
    )


def _loop(ngram: NGram) -> WordGraph:
    ids = np.array(list(ngram.spoken), np.int32)
    if not len(ids):
        raise InputError("the language model has no words")
    zeros = np.zeros(len(ids), np.int32)
    return WordGraph(ngram.words, zeros, zeros, ids, ngram.unigram_costs[ids], np.zeros(1, np.float32))
