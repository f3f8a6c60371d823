"""What a whole sentence costs under a word graph or an n-gram model, in nats."""

import numpy as np

from thinvoice_server.language.arpa import END, UNKNOWN
from thinvoice_server.language.ngram import advance


def sentence_cost(graph, sentence):
    """That of the best path that says the sentence; infinite if there is none."""
    ids = {word: i for i, word in enumerate(graph.words)}
    best = np.full(len(graph.final), np.inf)
    best[0] = 0
    for word in sentence:
        arcs = graph.word == ids.get(word, -1)
        reached = best[graph.source[arcs]] + graph.cost[arcs]
        best.fill(np.inf)
        np.minimum.at(best, graph.target[arcs], reached)
    return float((best + graph.final).min())


def word_costs(ngram, sentence):
    """-ln P of each word and of the sentence's end. A word that the model lacks counts as <unk>."""
    state, costs = ngram.start, []
    for word in [*sentence, END]:
        index = ngram.ids.get(word, ngram.ids.get(UNKNOWN))
        cost, state = (np.inf, 0) if index is None else advance(ngram.tables, state, index)
        costs.append(float(cost))
    return costs
