"""Whole-word models, as in the BTBN paper: a chain of states for a word, three for silence, one for a short pause.

Minutes of speech cannot teach what other voices and rooms do to a sound. So these models observe the bundled
model's bottleneck, which has learned that, unless the profile rules it out.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from thinvoice_server.acoustics.hmm import SHORT_PAUSE, SILENCE, HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.model import Model
from thinvoice_shared.frames import Frames
from thinvoice_train.acoustics.baum_welch import Acoustics, flat_start
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.recipes.run import Run, sample
from thinvoice_train.shards import Shard

STATES_PER_WORD = {1: 16, 2: 10}
"""By the frames in a step. The first is the paper's."""
COMPONENTS = 8


def borrowed_network() -> Network:
    bundled = Model.load()
    return bundled.network.narrowed(bundled.emissions.quantiser.dimensions)


def train_words(run: Run, copies: Sequence[Sequence[Shard]], network: Network) -> Acoustics:
    hmms = word_hmms(run.pronouncer.lexicon, network.step)
    clean, *others = (run.lessons(f"copy {index}", copy, network, hmms) for index, copy in enumerate(copies))
    lessons = list(chain(clean, *others))
    model = run.reestimate("words", single_gaussians(run, hmms, clean), lessons, passes=1)
    run.screen(model, clean)
    return run.grow("words", model, lessons, run.recipe.components or COMPONENTS)


def word_hmms(words: Iterable[str], step: Frames) -> HmmSet:
    return HmmSet.untied(
        {SILENCE: 3, SHORT_PAUSE: 1} | dict.fromkeys(words, STATES_PER_WORD[step]), skips=False
    )


def single_gaussians(run: Run, hmms: HmmSet, lessons: Sequence[Lesson]) -> Acoustics:
    return run.reestimate("flat start", flat_start(hmms, sample(lessons)), lessons, passes=8)
