import random

import numpy as np
import pytest

from tests.corpora import data_path
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.search.gates import Gates
from thinvoice_shared.request import Grammar
from thinvoice_train.corpora import read_corpus
from thinvoice_train.evaluation import decode, encode, score


def test_a_state_opens_the_beginnings_of_its_own_words():
    graph = WordGraph.from_arcs([(0, 1, "a", 2.0), (1, 2, "b", 0.0), (1, 2, "c", 0.0)], [np.inf, np.inf, 0])
    gated = Gates([[(1, 2, 3, 4)], [(1, 5), (6,)], [(1, 2)]], units=10).added_to(graph)
    arcs = set(zip(gated.source, gated.target, np.array(gated.words)[gated.word], gated.cost, strict=True))
    assert arcs == {
        *((0, 1, "a", 2), (1, 2, "b", 0), (1, 2, "c", 0)),
        *((0, 0, gate, 0) for gate in ("<1>", "<12>", "<123>")),
        *((1, 1, gate, 0) for gate in ("<1>", "<15>", "<6>", "<12>")),
    }


@pytest.mark.slow
def test_read_sentences_are_found_among_100_000_phrases():
    model, chance = Model.load(), random.Random(0)
    said = [each for each in read_corpus(data_path("corpora/read-dev")) if len(each.words) <= 14]
    vocabulary = list(model.ngram.spoken.values())
    phrases = [each.words for each in said]
    phrases += [chance.choices(vocabulary, k=chance.randint(2, 6)) for _ in range(100_000)]
    language = compile_language(model, Grammar("\n".join(map(" ".join, phrases)), "phrases"))
    errors = score(decode(encode(said, model.codec("standard")), model, language)).sentence_errors
    assert errors.percent < 8  # without gates it is 17
