"""Word models as the paper sizes them: 16 states of three components, and pauses with six."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.codec import FEATURE_SCALE, PROFILES
from thinvoice_shared.request import Grammar
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.corpora import Utterance, hold_out
from thinvoice_train.evaluation import Decoded, Rate, score
from thinvoice_train.extraction import Extraction, Shard
from thinvoice_train.recipes import words
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import spread
from thinvoice_train.recipes.training import SEARCH, assemble
from thinvoice_train.studies.btbn.conditions import Condition
from thinvoice_train.studies.btbn.split_vq import SplitVq
from thinvoice_train.studies.laboratory import Heard, Laboratory, digest, heard_in, recognise, say

COMPONENTS, PAUSE_FACTOR = 3, 2
TRAINING_COMMANDS = 1500
WORD_COSTS = (15, 40, 100)
"""Emissions differ in scale, so each system takes the one that does best on some of its own training speech."""
_TUNING_UTTERANCES = 30
_BEAM = 250


class Chain(NamedTuple):
    """From the audio to the 39 features."""

    front_end: str
    codec: Literal["direct", "standard", "low", "split VQ"] | None = None
    levels: int = 4


class Emission(NamedTuple):
    kind: Literal["btbn", "diagonal", "full"] = "btbn"
    order: int = 2


@dataclass(frozen=True)
class _Coded(Shard):
    round_trip: Callable[[np.ndarray], np.ndarray]

    def load(self) -> list[np.ndarray]:
        return [self.round_trip(statics / FEATURE_SCALE) for statics in super().load()]


@dataclass(frozen=True)
class Task:
    """One condition. A command is one of the eight words; an AN4 sentence is any string of AN4's."""

    laboratory: Laboratory
    condition: Condition
    _extracted: dict[str, list[list[Shard]]] = field(default_factory=dict)

    def errors(self, chain: Chain, emission: Emission) -> Rate:
        """Over the words of both tasks. The systems of one chain share their flat start."""
        laboratory, training = self.laboratory, self._speech[0]
        shards, tested = self._features(chain.front_end)
        recipe = Recipe(
            profile="direct" if chain.codec == "direct" else None,
            levels=chain.levels,
            pause_factor=PAUSE_FACTOR,
        )
        vocabulary = Lexicon({word: [(word,)] for word in _words(training)})
        run = laboratory.start(recipe, shards, Pronouncer(vocabulary))
        run = replace(run, folder=run.folder / str(chain.codec))
        run.folder.mkdir(exist_ok=True)

        def measure() -> Rate:
            network = (
                Network(len(run.direct.thresholds))
                if run.direct
                else dynamics_network(1, relative_energy=False)
            )
            codec = run.direct or PROFILES.get(str(chain.codec))
            if chain.codec == "split VQ":
                codec = SplitVq.fit(np.concatenate([statics for _, statics in heard_in(shards)]))  # type: ignore[assignment]

            def coded(plain: list[Shard]) -> Sequence[Shard]:
                return (
                    [_Coded(**vars(shard), round_trip=codec.round_trip) for shard in plain]
                    if codec
                    else plain
                )

            start, lessons = words.start(run, [shards if run.direct else coded(shards)], network)
            variant = replace(run, recipe=replace(recipe, emissions=emission.kind, order=emission.order))
            model = assemble(
                run, network, variant.grow(str(emission), start, lessons, COMPONENTS), SEARCH["words"]
            )
            rate = _word_errors(self._recognise(model, heard_in(coded(shards)), heard_in(coded(tested))))
            say(f"{chain}, {emission}: {rate}")
            return rate

        return run.once(f"{emission} on {digest([shard.path.name for shard in tested])}", measure)

    def _features(self, front_end: str) -> list[list[Shard]]:
        """To train on, and to test on."""
        if front_end not in self._extracted:
            self._extracted[front_end] = [
                self.laboratory.features(speech, Extraction(None, front_end, augmentation))
                for speech, augmentation in zip(self._speech, self.condition, strict=True)
            ]
        return self._extracted[front_end]

    def _recognise(self, model: Model, training: Heard, tested: Heard) -> list[Decoded]:
        def part(heard: Heard, *, commands: bool) -> Heard:
            return [pair for pair in heard if (pair[0] in self._commands) == commands]

        def in_a_loop(word_cost: float, heard: Heard) -> list[Decoded]:
            """As a language model, since a grammar's search keeps paths apart by their last word, which is slow."""
            tuned = replace(model, search=replace(model.search, word_cost=word_cost, beam=_BEAM + word_cost))
            return recognise(tuned, compile_language(tuned, ngram=loop), heard)

        sentences = part(training, commands=False)
        loop = NGram.allowing(WordGraph.loop(_words([each for each, _ in sentences])))
        tuning = spread(sentences, _TUNING_UTTERANCES)
        best = min(WORD_COSTS, key=lambda cost: _word_errors(in_a_loop(cost, tuning)).count)
        commands = Grammar("\n".join(_words([each for each, _ in part(training, commands=True)])), "phrases")
        return [
            *in_a_loop(best, part(tested, commands=False)),
            *recognise(model, compile_language(model, commands), part(tested, commands=True)),
        ]

    @cached_property
    def _speech(self) -> tuple[list[Utterance], list[Utterance]]:
        """To train on, and to test on. AN4 has no dev set, so held-out speakers stand in."""
        laboratory = self.laboratory
        sentences, tested = hold_out(laboratory.corpus("an4-train"))
        tested = laboratory.corpus("an4-test") if laboratory.test else tested
        tested += laboratory.corpus(laboratory.measured("commands"))
        commands = spread(laboratory.corpus("commands-train"), TRAINING_COMMANDS)
        if laboratory.toy:
            return [*sentences[:6], *commands[:50]], [*tested[:2], *tested[-8:]]
        return [*sentences, *commands], tested

    @cached_property
    def _commands(self) -> frozenset[Utterance]:
        names = "commands-train", self.laboratory.measured("commands")
        return frozenset(each for name in names for each in self.laboratory.corpus(name))


def _words(utterances: Sequence[Utterance]) -> list[str]:
    return sorted({word for each in utterances for word in each.words or ()})


def _word_errors(decoded: Sequence[Decoded]) -> Rate:
    rate = score(decoded).word_errors
    assert rate is not None
    return rate
