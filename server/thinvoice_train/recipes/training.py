"""One training run, from checked utterances to a calibrated model."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from thinvoice_server.acoustics.network import Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_server.search.settings import SearchSettings
from thinvoice_shared.codec import FEATURE_SCALE, direct_profile, dynamics
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_train import phonetics
from thinvoice_train.acoustics.baum_welch import Acoustics, aligned
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.acoustics.targets import STEP
from thinvoice_train.calibration import Heard, calibrate
from thinvoice_train.corpora import Problem, Report, Utterance
from thinvoice_train.extraction import Shard
from thinvoice_train.recipes import tandem, triphones
from thinvoice_train.recipes.material import Material
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run, spread
from thinvoice_train.recipes.words import train_words

SEARCH = {
    "words": SearchSettings(language_weight=12, grammar_word_cost=60, grammar_beam=400),
    "phones": SearchSettings(language_weight=7, beam=100, grammar_beam=200),
    "tandem": SearchSettings(language_weight=7, beam=100, grammar_beam=200),
}
"""Chosen on held-out English speech, for each kind of features."""
_ARTICULATION_LESSONS = 12


@dataclass(frozen=True)
class Trained:
    model: Model
    trees: dict[str, Any]
    steps: Path
    """The run's folder. It can be deleted once the model is saved."""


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


def train(
    material: Material, recipe: Recipe, pronouncer: Pronouncer, ngram: NGram | None, cache: Path, executor: Executor,
    report: Report, say: Callable[[str], None], dev: Sequence[Shard] = (),
) -> Trained:  # fmt: skip
    """`dev` joins the held-out speakers for calibration, and alone calibrates words."""
    if not material.training:
        raise InputError("no utterance is left to train on")
    vocabulary = sorted({word for each in material.training for word in each.words or ()})
    if recipe.units == "words":  # a word that only held-out speakers say gets no model
        pronouncer = Pronouncer(Lexicon({word: pronouncer(word) for word in vocabulary}))
    settings = replace(recipe, noise=None, lexicon=None, texts=(), arpa=None)
    spoken = {word: pronouncer(word) for word in vocabulary}
    key = hashlib.sha256(repr((settings, material.digest(), spoken)).encode())
    folder = cache / f"run-{key.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    run = Run(
        recipe,
        folder,
        executor,
        frozenset(each.id for each in material.training),
        replace(pronouncer, extra=spoken),
        say,
    )

    thresholds, trees = None, {}
    network = dynamics_network(1 if recipe.units == "words" else STEP)
    if recipe.profile == "direct":
        thresholds = _direct_thresholds(material.copies[-1], recipe.levels)
        run, network = replace(run, direct=direct_profile(thresholds)), Network(len(thresholds))
    articulation = None
    if recipe.units == "words":
        acoustics, search = train_words(run, material.copies, network), SEARCH["words"]
    else:
        network, acoustics, lessons, trees = _train_phones(run, material.copies, network)
        search = SEARCH["tandem" if recipe.network else "phones"]
        if phonetics.is_arpabet(acoustics.hmms.units):
            from thinvoice_train.articulation import train_articulation

            labelled = (
                (each.observations, states)
                for each, states in aligned(acoustics, spread(lessons, _ARTICULATION_LESSONS))
            )
            articulation = run.once(
                "articulation",
                lambda: train_articulation(labelled, acoustics.hmms, logits=bool(recipe.network)),
            )
    for name in acoustics.misfits:
        report(Problem(name, "is too short for its transcript, or does not sound like it"))

    profiles = ("direct",) if run.direct else ("standard", "low")
    model = Model(
        "",
        profiles,
        network,
        acoustics.mixtures,
        acoustics.hmms,
        pronouncer,
        ngram,
        articulation,
        search,
        direct_thresholds=thresholds,
    )
    held = frozenset(material.held_out)
    held_out, given = (
        [*_heard(run, shards, wanted)]
        for shards, wanted in (([each for copy in material.copies[:2] for each in copy], held), (dev, None))
    )
    return Trained(
        replace(model, calibration=calibrate(model, given or held_out, held_out + given)), trees, folder
    )


def _train_phones(
    run: Run, copies: Sequence[Sequence[Shard]], network: Network
) -> tuple[Network, Acoustics, list[Lesson], dict[str, Any]]:
    """With a network, these mixtures only align for it, and hear clean speech. Without, they hear the last copy."""
    recipe, trees = run.recipe, {}
    hmms = triphones.phone_hmms(run.pronouncer.lexicon.phones)
    lessons = run.lessons("dynamics", copies[0 if recipe.network else -1], network, hmms)
    model = triphones.train_monophones(run, hmms, lessons)
    if recipe.units == "triphones":
        model, trees = run.once("tied", lambda: triphones.tie(run, model, lessons))
    components = triphones.COMPONENTS if recipe.network else recipe.components or triphones.COMPONENTS
    model = run.grow("mixtures", model, lessons, components, passes=1 if recipe.network else 2)
    if recipe.network:
        network, model, lessons = tandem.train_tandem(run, model, lessons, copies, recipe.network)
    return network, model, lessons, trees


def _direct_thresholds(shards: Sequence[Shard], levels: int) -> np.ndarray:
    features = [dynamics(statics / FEATURE_SCALE) for shard in spread(shards, 12) for statics in shard.load()]
    return Quantiser.fit(np.concatenate(features), levels).thresholds


def _heard(run: Run, shards: Sequence[Shard], wanted: frozenset[Utterance] | None) -> list[Heard]:
    """The wanted utterances, or all, whose words the model can say."""
    return [
        Heard(
            utterance.words or (), run.direct.round_trip(statics / FEATURE_SCALE) if run.direct else statics
        )
        for shard in shards
        if wanted is None or wanted.intersection(shard.utterances)
        for utterance, statics in zip(shard.utterances, shard.load(), strict=True)
        if (wanted is None or utterance in wanted)
        and len(statics)
        and sayable([utterance], run.pronouncer, lambda problem: None)
    ]
