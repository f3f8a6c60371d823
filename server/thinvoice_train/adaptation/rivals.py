"""What the transcript's states compete with. Minutes of speech are too few to count a bigram of states from."""

import numpy as np

from thinvoice_server.acoustics.hmm import SKIP, STAY
from thinvoice_server.model import Model
from thinvoice_train.network.sequence import StateBigram
from thinvoice_train.network.targets import label_of_state

_WORDS = 40_000
_PAUSE_SHARE, _PAUSE_STEPS = 0.12, 20


def imagined_bigram(model: Model) -> StateBigram:
    """Counted from the states of words drawn by their frequency, with lengths drawn from the model's transitions."""
    hmms, random = model.hmms, np.random.default_rng(0)
    vocabulary, shares = list(model.pronouncer.lexicon), None
    if model.ngram:
        vocabulary = list(model.ngram.spoken.values())
        shares = np.exp(-model.ngram.unigram_costs[list(model.ngram.spoken)].astype(float))
        shares /= shares.sum()
    drawn = random.choice(len(vocabulary), _WORDS, p=shares).tolist()
    spelt = {word: hmms.spell(vocabulary[word], model.pronouncer(vocabulary[word])) for word in set(drawn)}
    said: list[int] = []
    for word, way, pause in zip(
        drawn, random.integers(0, 60, _WORDS), random.random(_WORDS) < _PAUSE_SHARE, strict=True
    ):
        said += *spelt[word][way % len(spelt[word])], *[0] * int(pause)
    contexts = np.array(hmms.contexts)[said]
    states = hmms.chains[np.roll(contexts, 1), said, np.roll(contexts, -1)].ravel()
    states = states[states >= 0]

    stay, skip = hmms.transitions[states][:, [STAY, SKIP]].T.astype(float)
    skipped = np.roll(random.random(len(states)) < skip / (1 - stay), 1)
    steps = np.where(hmms.is_pause[states], _PAUSE_STEPS // 3, random.geometric(1 - stay) * ~skipped)
    return StateBigram.of([label_of_state(hmms)[states].repeat(steps)], hmms.states)
