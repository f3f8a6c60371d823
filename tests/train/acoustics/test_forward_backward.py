import numpy as np
import pytest

from tests.toy_models import LEXICON, STATES, emission_nats, paths, toy_model
from thinvoice_train.acoustics.forward_backward import expect
from thinvoice_train.acoustics.lessons import transcript_graph


def run(model, words, costs):
    spellings = {word: model.hmms.spell(word, LEXICON[word]) for word in words}
    transitions = np.zeros((STATES, 3))
    graph = transcript_graph(words, spellings, model.hmms)
    return expect(graph, model.hmms, model.emissions, costs, transitions, least=0), transitions


@pytest.mark.parametrize(
    ("seed", "words"), [(0, ["a"]), (1, ["a", "ab"]), (2, ["aba", "a"]), (3, ["ba", "ba"])]
)
def test_forward_backward_equals_brute_force(seed, words):
    model = toy_model(seed)
    model.hmms.transitions[0] = 0.25, 0.25, 0  # silence also goes round, so staying has one half in all
    costs = np.random.default_rng(seed).integers(0, 60, (10, STATES)).astype(np.int16)
    expectation, transitions = run(model, words, costs)

    total, gamma = 0.0, np.zeros(costs.shape)
    for states, nats in paths(model, words, len(costs)):
        silent_stays = ((states[1:] == 0) & (states[:-1] == 0)).sum()
        probability = np.exp(-nats - emission_nats(costs, states)) * 2.0**silent_stays
        total += probability
        gamma[np.arange(len(costs)), states] += probability
    found = np.zeros(costs.shape)
    np.add.at(found, expectation.occupation[:2], expectation.occupation.weight)
    assert expectation.log_likelihood == pytest.approx(np.log(total), abs=1e-6)
    assert found == pytest.approx(gamma / total, abs=1e-6)
    assert transitions.sum(axis=1) == pytest.approx(gamma[:-1].sum(axis=0) / total, abs=1e-6)


def test_a_recording_too_short_for_its_transcript_fits_no_path():
    expectation, transitions = run(toy_model(0), ["ab", "ba"], np.zeros((4, STATES), np.int16))
    assert expectation is None
    assert not transitions.any()
