"""One training run, from checked utterances to a calibrated model."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from thinvoice_server.acoustics.articulation import Articulation
from thinvoice_server.acoustics.network import Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_server.search.settings import SearchSettings
from thinvoice_shared.codec import FEATURE_SCALE, dynamics
from thinvoice_shared.codec.direct import DirectProfile
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_train import phonetics
from thinvoice_train.acoustics.baum_welch import Acoustics, aligned
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.articulation import train_articulation
from thinvoice_train.calibration import Heard, calibrate
from thinvoice_train.corpora import Problem, Report, Utterance
from thinvoice_train.extraction import Shard
from thinvoice_train.network.targets import STEP
from thinvoice_train.recipes import tandem, triphones, words
from thinvoice_train.recipes.material import Material
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run, spread

SEARCH = {
    "words": SearchSettings(language_weight=12, grammar_word_cost=60, grammar_beam=400),
    "phones": SearchSettings(language_weight=4.5, word_cost=2, beam=90, grammar_beam=200, most_tokens=6000),
    "tandem": SearchSettings(
        language_weight=7.5,
        word_cost=4,
        grammar_word_cost=10,
        pause_cost=3,
        pause_bonus=3,
        transition_weight=4,
        articulation_weight=0.25,
        beam=125,
        grammar_beam=180,
        word_beam_share=0.5,
    ),
}
"""For each kind of features. Only the last was tuned closely, on held-out English speech."""
_ARTICULATION_LESSONS = 12


@dataclass(frozen=True)
class Trained:
    model: Model
    trees: dict[str, Any]


def sayable(utterances: Sequence[Utterance], pronouncer: Pronouncer, report: Report) -> list[Utterance]:
    """Those whose words all have a pronunciation, listed or worked out."""
    causes = {}
    for word in {word for each in utterances for word in each.words or ()}:
        try:
            pronouncer(word)
        except ThinvoiceError as error:
            causes[word] = str(error)
    for utterance in utterances:
        for word in sorted(causes.keys() & set(utterance.words or ())):
            report(Problem(utterance.id, causes[word]))
    return [each for each in utterances if causes.keys().isdisjoint(each.words or ())]


def start_run(
    material: Material, recipe: Recipe, pronouncer: Pronouncer, cache: Path, executor: Executor,
    say: Callable[[str], None], report: Report,
) -> Run:  # fmt: skip
    """The run's folder is named by all that shapes the acoustic model, so its steps cannot be stale."""
    if not material.training:
        raise InputError("no utterance is left to train on")
    spoken = {
        word: pronouncer(word)
        for word in sorted({word for each in material.training for word in each.words or ()})
    }
    settings = replace(recipe, noise=None, lexicon=None, texts=(), arpa=None)
    key = hashlib.sha256(
        repr((settings, material.digest(), spoken, recipe.borrows_network and Model.load().id)).encode()
    )
    folder = cache.absolute() / f"run-{key.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    # A word that only held-out speakers say gets no word model.
    pronouncer = Pronouncer(Lexicon(spoken)) if recipe.units == "words" else replace(pronouncer, extra=spoken)
    direct = (
        DirectProfile(_direct_thresholds(material.copies[-1], recipe.levels))
        if recipe.profile == "direct"
        else None
    )
    return Run(
        recipe,
        folder,
        executor,
        frozenset(each.id for each in material.training),
        pronouncer,
        say,
        report,
        direct,
    )


def train(run: Run, material: Material, ngram: NGram | None = None) -> Trained:
    """The model's confidences are not calibrated yet."""
    recipe, articulation = run.recipe, None
    trees: dict[str, Any] = {}
    if recipe.units == "words":
        network = Network(len(run.direct.thresholds)) if run.direct else words.borrowed_network()
        acoustics, search = words.train_words(run, material.copies, network), SEARCH["words"]
    else:
        network, acoustics, lessons, trees = _train_phones(run, material)
        search = SEARCH["tandem" if recipe.network else "phones"]
        articulation = run.once("articulation", lambda: _train_articulation(acoustics, lessons, recipe))
    return Trained(
        replace(assemble(run, network, acoustics, search), ngram=ngram, articulation=articulation), trees
    )


def assemble(run: Run, network: Network, acoustics: Acoustics, search: SearchSettings) -> Model:
    return Model(
        name="",
        profiles=("direct",) if run.direct else ("standard", "low"),
        network=network,
        emissions=acoustics.mixtures,
        hmms=acoustics.hmms,
        pronouncer=replace(run.pronouncer, extra={}),
        search=search,
        direct_thresholds=run.direct.thresholds if run.direct else None,
    )


def calibrated(model: Model, run: Run, material: Material, dev: Sequence[Sequence[Shard]]) -> Model:
    """The copies of `dev` join the held-out speakers. The clean one alone calibrates words, if it holds any speech:
    the language model may know the held-out speakers' text."""
    held_out = _heard(run, [shard for copy in material.copies for shard in copy], material.held_out)
    given = [_heard(run, copy, [each for shard in copy for each in shard.utterances]) for copy in dev]
    speech = [*held_out, *(heard for copy in given for heard in copy)]
    tight = [heard.cut_tight() for heard in speech[::2] if len(heard.words) == 1 and not run.direct]
    return replace(
        model, calibration=calibrate(model, material.training, given[0] or held_out, speech + tight)
    )


def _train_articulation(
    acoustics: Acoustics, lessons: Sequence[Lesson], recipe: Recipe
) -> Articulation | None:
    """Only ARPAbet phones have a table of their gestures."""
    if not phonetics.is_arpabet(acoustics.hmms.units):
        return None
    examples = aligned(acoustics, spread(lessons, _ARTICULATION_LESSONS))
    labelled = ((example.observations, states) for example, states in examples)
    return train_articulation(labelled, acoustics.hmms, logits=recipe.network is not None)


def _train_phones(run: Run, material: Material) -> tuple[Network, Acoustics, list[Lesson], dict[str, Any]]:
    """With a network, these mixtures only align for it, and hear clean speech. Without, they hear the last copy."""
    recipe, network = run.recipe, dynamics_network(STEP)
    trees: dict[str, Any] = {}
    hmms = triphones.phone_hmms(run.pronouncer.lexicon.phones)
    lessons = run.lessons("dynamics", material.copies[0 if recipe.network else -1], network, hmms)
    model = triphones.train_monophones(run, hmms, lessons)
    if recipe.units == "triphones":
        model, trees = run.once("tied", lambda: triphones.tie(run, model, lessons))
    components = triphones.COMPONENTS if recipe.network else recipe.components or triphones.COMPONENTS
    model = run.grow("mixtures", model, lessons, components, passes=1)
    run.screen(model, lessons)
    if recipe.network:
        network, model, lessons = tandem.train_tandem(run, model, lessons, material, recipe.network)
    else:
        model = run.reestimate("final", model, lessons, passes=2)
    return network, model, lessons, trees


def _direct_thresholds(shards: Sequence[Shard], levels: int) -> np.ndarray:
    features = [dynamics(statics / FEATURE_SCALE) for shard in spread(shards, 12) for statics in shard.load()]
    return Quantiser.fit(np.concatenate(features), levels).thresholds


def _heard(run: Run, shards: Sequence[Shard], utterances: Sequence[Utterance]) -> list[Heard]:
    """Those of the utterances whose words the model can say, as the server would get them."""
    wanted = set(sayable(utterances, run.pronouncer, lambda problem: None))
    return [
        Heard(
            utterance.words or (), run.direct.round_trip(statics / FEATURE_SCALE) if run.direct else statics
        )
        for shard in shards
        if wanted.intersection(shard.utterances)
        for utterance, statics in zip(shard.utterances, shard.load(), strict=True)
        if utterance in wanted and len(statics)
    ]
