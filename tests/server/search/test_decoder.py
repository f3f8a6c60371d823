from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest

from tests.sentence_costs import word_costs
from tests.toy_models import LEXICON, STATES, emission_nats, paths, toy_model
from thinvoice_server.language.ngram import NGram
from thinvoice_server.search import compiler
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.search.decoder import Decoder, decode
from thinvoice_shared.request import Grammar
from thinvoice_train.language.kneser_ney import estimate

STEPS = 8
SENTENCES = [words for length in range(5) for words in product(LEXICON, repeat=length)]
NGRAM = NGram.from_orders(*estimate([list(words) for words in SENTENCES[1:90:3]], 3))
ROUNDING = 0.4
"""Nats: each arc's cost is rounded to a sixteenth."""


def random_costs(seed, steps=STEPS):
    costs = np.random.default_rng(seed).integers(0, 200, (steps, STATES)).astype(np.int16)
    costs[:, 0] += 60  # or silence would win them all
    return costs


def best_nats(model, words, costs):
    return min(
        (nats + emission_nats(costs, states) for states, nats in paths(model, words, STEPS)), default=np.inf
    )


def said(hypothesis):
    return tuple(word.word for word in hypothesis.words)


@pytest.mark.parametrize("most_expanded", [compiler.MOST_EXPANDED_ARCS, 0], ids=["small", "large"])
@pytest.mark.parametrize("seed", range(12))
def test_viterbi_over_a_grammar_equals_brute_force(seed, most_expanded, monkeypatch):
    monkeypatch.setattr(compiler, "MOST_EXPANDED_ARCS", most_expanded)
    model, costs = toy_model(seed), random_costs(seed)
    listed = SENTENCES[1 + seed % 3 : 60 : 3]
    language = compile_language(model, Grammar("\n".join(map(" ".join, listed)), "phrases"))
    truth = {words: best_nats(model, words, costs) for words in listed}
    found = [said(each) for each in decode(model, language, costs).hypotheses()]
    assert truth[found[0]] <= min(truth.values()) + ROUNDING
    assert len(set(found)) == len(found) > 1
    assert set(found) <= set(listed)


@pytest.mark.parametrize("seed", range(12))
def test_viterbi_over_a_trigram_equals_brute_force(seed):
    model, costs = toy_model(seed), random_costs(seed)
    truth = {words: best_nats(model, words, costs) + sum(word_costs(NGRAM, words)) for words in SENTENCES}
    best = next(decode(model, compile_language(model, ngram=NGRAM), costs).hypotheses())
    assert truth[said(best)] <= min(truth.values()) + ROUNDING


def test_word_times_and_posteriors_follow_a_planted_path():
    model = toy_model(0)
    hmms, (a, b) = model.hmms, (1, 2)
    planted = [0] * 5 + [*hmms.chains[0, a, b].repeat(2), *hmms.chains[a, b, 0].repeat(3)] + [0] * 4
    costs = np.full((len(planted), STATES), 300, np.int16)
    costs[np.arange(len(planted)), planted] = 0
    best = next(
        decode(model, compile_language(model, Grammar("a\nab\nba\naba", "phrases")), costs).hypotheses()
    )
    assert [(word.word, word.start, word.end) for word in best.words] == [("ab", 5, 15)]
    assert best.words[0].posterior > 0.99
    assert best.words[0].acoustic_misfit == best.pause_misfit == 0


def test_rival_words_share_their_posterior():
    model = toy_model(0)
    grammar = Grammar("one ab\ntwo ab", "phrases", {"one": ["B A"], "two": ["B A"]})
    first, second = decode(model, compile_language(model, grammar), random_costs(0, 20)).hypotheses()
    assert {said(first), said(second)} == {("one", "ab"), ("two", "ab")}
    assert first.words[0].posterior == pytest.approx(second.words[0].posterior)
    assert first.words[0].posterior <= 0.5


def test_chunking_changes_nothing_and_the_lattice_stays_small():
    model = toy_model(1)
    model = replace(model, search=replace(model.search, beam=30))
    language, costs = compile_language(model, ngram=NGRAM), random_costs(1, 3000)
    pieces = Decoder(model, language)
    for first in range(0, len(costs), 7):
        pieces.feed(pieces.now, costs[first : first + 7], costs[first : first + 7])
    whole = list(islice(decode(model, language, costs).hypotheses(), 3))
    assert whole == list(islice(pieces.hypotheses(), 3))
    assert len(pieces._records) < 20 * len(costs)
