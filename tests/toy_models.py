"""Tiny models over made-up costs, and the slow, obvious way to search them."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.hmm import SILENCE, HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_server.search.settings import SearchSettings

LEXICON = Lexicon({"a": ["A"], "ab": ["AB"], "aba": ["ABA", "BB"], "ba": ["BA"]})
STATES = 12


@dataclass
class GivenCosts:
    """Observations are the states' costs."""

    def costs(self, observations, states):
        return np.ascontiguousarray(observations[:, states])


def toy_model(seed):
    """Two phones of two states and a silence of one, with states tied at random across contexts."""
    random = np.random.default_rng(seed)
    hmms = HmmSet.untied({SILENCE: 1, "A": 2, "B": 2}, skips=False)
    chains = random.integers(1, STATES, (3, 3, 3, 2)).astype(np.int32)
    chains[:, 0] = 0, -1
    stay = random.uniform(0.2, 0.8, STATES)
    transitions = np.column_stack((stay, 1 - stay, 0 * stay)).astype(np.float32)
    transitions[0] = 0.5, 0.5, 0
    search = SearchSettings(
        language_weight=1, grammar_word_cost=0, pause_cost=0, beam=5000, grammar_beam=5000, word_beam_share=1
    )
    hmms = replace(hmms, chains=chains, transitions=transitions)
    return Model(
        "toy", ("standard",), Network(STATES), GivenCosts(), hmms, Pronouncer(LEXICON), search=search
    )


def state_chains(model, words):
    """Every chain of states that says the words: any pronunciations, with or without each pause."""
    hmms = model.hmms
    choices = [[(), (0,)]]
    for word in words:
        choices += [hmms.spell(word, LEXICON[word]), [(), (0,)]]
    for parts in product(*choices):
        units = [0, *(unit for part in parts for unit in part), 0]
        chains = [hmms.chains[triple] for triple in zip(units, units[1:], units[2:], strict=False)]
        if chains:
            yield [int(state) for chain in chains for state in chain if state >= 0], units[-2] != 0


def paths(model, words, steps):
    """Every way to spend the steps: (states, nats of transitions). The last unit may be cut after one state."""

    def durations(count, total):
        if count == 1:
            yield (total,)
        for first in range(1, total - count + 2 if count > 1 else 0):
            for rest in durations(count - 1, total - first):
                yield first, *rest

    stay, move = -np.log(model.hmms.transitions[:, :2].astype(float)).T
    for whole, may_be_cut in state_chains(model, words):
        for chain in (whole, whole[:-1])[: 1 + may_be_cut]:
            for lasting in durations(len(chain), steps) if len(chain) <= steps else ():
                nats = (
                    sum((n - 1) * stay[s] + move[s] for s, n in zip(chain, lasting, strict=True))
                    - move[chain[-1]]
                )
                yield np.repeat(chain, lasting), nats


def emission_nats(costs, states):
    return costs[np.arange(len(states)), states].sum() / COST_PER_NAT
