"""Whole-word models, as in the BTBN paper: a chain of states for a word, three for silence, one for a short pause.

Minutes of speech cannot teach what other voices and rooms do to a sound. So these models observe the bundled
model's bottleneck, which has learned that, unless the profile rules it out.
"""

from collections.abc import Sequence

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.hmm import SHORT_PAUSE, SILENCE, HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.model import Model
from thinvoice_train.acoustics.baum_welch import Acoustics, flat_start
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.extraction import Shard
from thinvoice_train.recipes.run import Run, sample

STATES_PER_WORD = {1: 16, 2: 10}
"""By the frames in a step. The first is the paper's."""
COMPONENTS = 8


def borrowed_network() -> Network:
    bundled = Model.load()
    assert isinstance(bundled.emissions, BtbnMixtures)
    return bundled.network.narrowed(bundled.emissions.quantiser.dimensions)


def train_words(run: Run, copies: Sequence[Sequence[Shard]], network: Network) -> Acoustics:
    model, lessons = start(run, copies, network)
    run.screen(model, lessons[: len(lessons) // len(copies)])
    return run.grow("words", model, lessons, run.recipe.components or COMPONENTS)


def start(run: Run, copies: Sequence[Sequence[Shard]], network: Network) -> tuple[Acoustics, list[Lesson]]:
    """Single Gaussians. The flat start hears only the first copy of the data, which is clean."""
    lengths = {SILENCE: 3, SHORT_PAUSE: 1} | dict.fromkeys(
        run.pronouncer.lexicon, STATES_PER_WORD[network.step]
    )
    hmms = HmmSet.untied(lengths, skips=False)
    by_copy = [run.lessons(f"copy {index}", shards, network, hmms) for index, shards in enumerate(copies)]
    model = run.reestimate("flat start", flat_start(hmms, sample(by_copy[0])), by_copy[0], passes=8)
    lessons = [lesson for copy in by_copy for lesson in copy]
    return run.reestimate("words", model, lessons, passes=1), lessons
