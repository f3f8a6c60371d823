"""One training run, from features to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from thinvoice_server.acoustics.articulation import Articulation
from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.ngram import NGram
from thinvoice_server.model import Model
from thinvoice_server.search.settings import SearchSettings
from thinvoice_train import phonetics
from thinvoice_train.acoustics.baum_welch import Acoustics, aligned
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.articulation import train_articulation
from thinvoice_train.network.targets import STEP
from thinvoice_train.recipes import tandem, triphones, words
from thinvoice_train.recipes.material import Material, spread
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run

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


def train(run: Run, material: Material, ngram: NGram | None = None) -> Trained:
    """The model's confidences are not calibrated yet."""
    if run.recipe.units == "words":
        return Trained(_train_words(run, material), {})
    network, acoustics, lessons, trees = _train_phones(run, material)
    model = assemble(run, network, acoustics, SEARCH["tandem" if run.recipe.network else "phones"])
    articulation = run.once("articulation", lambda: _train_articulation(acoustics, lessons, run.recipe))
    return Trained(replace(model, ngram=ngram, articulation=articulation), trees)


def assemble(run: Run, network: Network, acoustics: Acoustics, search: SearchSettings) -> Model:
    pronouncer = replace(run.pronouncer, extra={})
    return Model(
        "", ("standard", "low"), network, acoustics.mixtures, acoustics.hmms, pronouncer, search=search
    )


def _train_words(run: Run, material: Material) -> Model:
    direct = material.direct
    network = Network(len(direct.thresholds)) if direct else words.borrowed_network()
    model = assemble(run, network, words.train_words(run, material.copies, network), SEARCH["words"])
    return replace(model, profiles=(direct.name,), direct_thresholds=direct.thresholds) if direct else model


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


def _train_articulation(
    acoustics: Acoustics, lessons: Sequence[Lesson], recipe: Recipe
) -> Articulation | None:
    """Only ARPAbet phones have a table of their gestures."""
    if not phonetics.is_arpabet(acoustics.hmms.units):
        return None
    examples = aligned(acoustics, spread(lessons, _ARTICULATION_LESSONS))
    labelled = ((example.observations, states) for example, states in examples)
    return train_articulation(labelled, acoustics.hmms, logits=recipe.network is not None)
