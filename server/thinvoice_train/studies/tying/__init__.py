"""Both tables of the state-tying paper: trees against data-driven clustering, and tied states against tied models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.frames import FRAMES_PER_SECOND
from thinvoice_train.acoustics import trees
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.checkpoints import digest
from thinvoice_train.corpora import Utterance, ignore
from thinvoice_train.evaluation import Decoded, Rate
from thinvoice_train.extraction import Extraction
from thinvoice_train.network.targets import STEP
from thinvoice_train.recipes import triphones
from thinvoice_train.recipes.language import prepare_language, sayable
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.training import SEARCH, assemble
from thinvoice_train.shards import Shard
from thinvoice_train.studies.laboratory import (
    Findings,
    Laboratory,
    heard_in,
    more_errors,
    recognise,
    table,
    word_errors,
)
from thinvoice_train.studies.tying import ties

HOURS = 5
LEAVES = 1200
MONOPHONE_COMPONENTS = 32
TREES = "Tied states, by trees"


class System(NamedTuple):
    states: int
    components: int
    parameters: int
    decoded: list[Decoded]


def study(laboratory: Laboratory) -> Findings:
    corpus, tested = laboratory.corpus("read-train"), laboratory.corpus(laboratory.measured("read"))
    recipe = Recipe(
        "triphones", tying=trees.Thresholds(leaves=LEAVES), texts=(laboratory.corpora / "read-text.txt.gz",)
    )
    if laboratory.toy:
        corpus, tested, recipe = corpus[:60], tested[:3], replace(recipe, texts=())
    with TemporaryDirectory() as scratch:
        pronouncer, ngram = prepare_language(recipe, corpus, Path(scratch))
    shards = laboratory.features(sayable(corpus, pronouncer, ignore), Extraction("standard"))
    count = min(len(shards), round(len(shards) * HOURS / _hours(shards)))
    shards = [shards[index * len(shards) // count] for index in range(count)]
    testing = laboratory.features(tested, Extraction("standard"))

    run, network = laboratory.start(recipe, shards, pronouncer), dynamics_network(STEP)
    hmms = triphones.phone_hmms(run.pronouncer.lexicon.phones)
    lessons, units = run.lessons("dynamics", shards, network, hmms), len(hmms.units)
    monophones = triphones.train_monophones(run, hmms, lessons)
    roots = triphones.untied_roots(run, monophones, lessons)
    questions = triphones.questions(hmms, roots)
    by_trees = trees.tie([replace(root) for root in roots], questions, recipe.tying)
    states = sum(each.max() + 1 for each in by_trees)

    def system(name: str, tie: Callable[[], Sequence[np.ndarray]]) -> System:
        most = MONOPHONE_COMPONENTS if name == "Monophones" else triphones.COMPONENTS
        acoustics = run.grow(name, triphones.tied(monophones, roots, tie()), lessons, most, passes=1)
        model = replace(assemble(run, network, acoustics, SEARCH["phones"]), ngram=ngram)
        decoded = recognise(model, compile_language(model), heard_in(testing))
        return System(
            model.hmms.states, len(acoustics.mixtures.weights), _parameters(acoustics.mixtures), decoded
        )

    kinds: dict[str, Callable[[], Sequence[np.ndarray]]] = {
        "Monophones": partial(ties.monophones, roots, units),
        "Untied triphones": partial(ties.untied, roots, units),
        "Tied models, by trees": partial(ties.tied_models, roots, questions, LEAVES),
        "Tied states, data-driven": partial(ties.data_driven, roots, units, states),
        TREES: lambda: by_trees,
    }
    key = digest([shard.path.name for shard in testing])
    systems = {name: run.once(f"{name} on {key}", partial(system, name, tie)) for name, tie in kinds.items()}
    rates = {name: word_errors(each.decoded) for name, each in systems.items()}
    rows = [
        [name, f"{each.states:,}", f"{each.components:,}", f"{each.parameters / 1e6:.1f}", rates[name],
         "–" if name == TREES else more_errors(each.decoded, systems[TREES].decoded)]
        for name, each in systems.items()
    ]  # fmt: skip
    head = ["System", "States", "Components", "Parameters, millions", "Word errors, %", "More than trees"]
    tables = table(f"Trained on {_hours(shards):.1f} hours:", head, rows) + _unseen(
        roots, hmms, pronouncer, tested
    )
    return Findings(tables, _figure(rates))


def _hours(shards: Sequence[Shard]) -> float:
    return sum(sum(shard.frames) for shard in shards) / FRAMES_PER_SECOND / 3600


def _parameters(mixtures: BtbnMixtures) -> int:
    """Free ones: M − 1 for each configuration of a variable's parents, and the weights."""
    m, variables = mixtures.quantiser.levels, mixtures.quantiser.dimensions
    in_tables = (m - 1) * m ** (mixtures.parents < variables).sum(axis=2)
    return int(in_tables.sum() + len(mixtures.weights) - len(mixtures.first_component) + 1)


def _unseen(
    roots: Sequence[trees.Node], hmms: HmmSet, pronouncer: Pronouncer, tested: Sequence[Utterance]
) -> str:
    """By each word's first pronunciation, with pauses only around the sentence."""
    seen = {
        (left, unit, right)
        for unit, phone in enumerate(ties.by_phone(roots))
        for left, right in phone.contexts[phone.statistics[:, 0] >= ties.SEEN].tolist()
    }
    needed: list[tuple[int, ...]] = []
    for utterance in tested:
        phones = [
            0,
            *(unit for word in utterance.words or () for unit in hmms.spell(word, pronouncer(word))[0]),
            0,
        ]
        needed += zip(phones, phones[1:], phones[2:], strict=False)
    kinds, spoken = (100 * np.mean([each not in seen for each in some]) for some in (set(needed), needed))
    return (
        f"Training saw {len(seen):,} triphones. Of the {len(set(needed)):,} in the measured sentences it never saw "
        f"{kinds:.1f}%, which make {spoken:.1f}% of their phones.\n"
    )


def _figure(rates: dict[str, Rate]) -> Figure:
    figure = Figure(figsize=(6.5, 2.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Word errors, %")
    margins = np.array([(rate.percent - rate.low, rate.high - rate.percent) for rate in rates.values()]).T
    axes.barh(list(rates), [rate.percent for rate in rates.values()], 0.6, xerr=margins.clip(0))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
