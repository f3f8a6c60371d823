"""Word models as the paper sizes them: 16 states of three components, and pauses with six."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.codec.direct import FEATURES
from thinvoice_shared.request import Grammar
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.acoustics.gaussians import Gaussians
from thinvoice_train.checkpoints import digest
from thinvoice_train.corpora import hold_out, vocabulary
from thinvoice_train.evaluation import Decoded
from thinvoice_train.extraction import Extraction
from thinvoice_train.recipes import words
from thinvoice_train.recipes.material import spread
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run, observed
from thinvoice_train.recipes.training import SEARCH, assemble
from thinvoice_train.shards import Shard
from thinvoice_train.studies.btbn.chains import Chain, bit_rate
from thinvoice_train.studies.btbn.conditions import conditions
from thinvoice_train.studies.btbn.full_covariance import FullGaussians
from thinvoice_train.studies.laboratory import Heard, Laboratory, heard_in, recognise, say, word_errors

COMPONENTS, PAUSE_FACTOR = 3, 2
WORD_COSTS = (20, 45, 90)
"""Emissions differ in scale, so each system takes the one that does best on the dev sentences."""
_BEAM = 250
_GAUSSIANS = {"diagonal": Gaussians, "full": FullGaussians}


class System(NamedTuple):
    chain: Chain
    emissions: Literal["btbn", "diagonal", "full"] = "btbn"
    order: int = 2


class Outcome(NamedTuple):
    commands: list[Decoded]
    sentences: list[Decoded]
    word_cost: float
    bit_rate: float | None


class Task:
    """One condition. A command is one of the eight words; an AN4 sentence is any string of AN4's."""

    def __init__(self, laboratory: Laboratory, condition: str) -> None:
        self._laboratory, self._condition = laboratory, condition
        self._features = cache(self._extract)
        sentences, held_out = hold_out(laboratory.corpus("an4-train"))  # AN4 has no dev set
        commands = laboratory.corpus("commands-train")
        tested_sentences = laboratory.corpus("an4-test") if laboratory.test else held_out
        tested_commands = laboratory.corpus(laboratory.measured("commands"))
        if laboratory.toy:
            sentences, commands = sentences[:6], [*spread(commands, 50)]
            tested_sentences, tested_commands = tested_sentences[:2], tested_commands[-8:]
        self._training, self._tested = [*sentences, *commands], [*tested_sentences, *tested_commands]
        self._sentences = frozenset(tested_sentences)
        self._loop = NGram.allowing(WordGraph.loop(vocabulary(sentences)))
        """A language model, since a grammar's search keeps paths apart by their last word, which is slow."""
        self._commands = Grammar("\n".join(vocabulary(commands)), "phrases")

    def outcome(self, system: System) -> Outcome:
        training, tested = self._features(system.chain.front_end)
        run = self._run(system, training)

        def measure() -> Outcome:
            codec = system.chain.fit(training)
            model = _train(run, system, [shard.through(codec) for shard in training])
            costs = [self._dev.outcome(system).word_cost] if self._laboratory.test else WORD_COSTS
            heard = heard_in(shard.through(codec) for shard in tested)
            commands = [pair for pair in heard if pair[0] not in self._sentences]
            outcome = Outcome(
                recognise(model, compile_language(model, self._commands), commands),
                *self._in_a_loop(model, [pair for pair in heard if pair[0] in self._sentences], costs),
                bit_rate(codec, tested),
            )
            say(
                f"{self._condition}, {system}: {word_errors(outcome.commands)}, {word_errors(outcome.sentences)}"
            )
            return outcome

        return run.once(digest(system, WORD_COSTS, [shard.path.name for shard in tested]), measure)

    @cached_property
    def _dev(self) -> "Task":
        return Task(replace(self._laboratory, test=False), self._condition)

    def _extract(self, front_end: str) -> list[list[Shard]]:
        """To train on, and to test on."""
        both = zip((self._training, self._tested), conditions(self._laboratory)[self._condition], strict=True)
        return [
            self._laboratory.features(speech, Extraction(None, front_end, noise)) for speech, noise in both
        ]

    def _run(self, system: System, training: list[Shard]) -> Run:
        """The systems of one chain share a folder, and so their flat start."""
        chain, lexicon = system.chain, Lexicon({word: [(word,)] for word in vocabulary(self._training)})
        recipe = Recipe(profile="direct" if chain.codec == "direct" else "standard", levels=chain.levels)
        run = self._laboratory.start(recipe, training, Pronouncer(lexicon))
        (folder := run.folder / str(chain.codec)).mkdir(exist_ok=True)
        return replace(run, folder=folder, recipe=replace(recipe, order=system.order))

    def _in_a_loop(
        self, model: Model, sentences: Heard, word_costs: Sequence[float]
    ) -> tuple[list[Decoded], float]:
        tried = {}
        for cost in word_costs:
            tuned = replace(model, search=replace(model.search, word_cost=cost, beam=_BEAM + cost))
            tried[cost] = recognise(tuned, compile_language(tuned, ngram=self._loop), sentences)
        best = min(tried, key=lambda cost: word_errors(tried[cost]).count)
        return tried[best], best


def _train(run: Run, system: System, shards: Sequence[Shard]) -> Model:
    direct = system.chain.codec == "direct"
    network = Network(FEATURES) if direct else dynamics_network(1, relative_energy=False)
    hmms = words.word_hmms(run.pronouncer.lexicon, network.step)
    lessons = run.lessons("features", shards, network, hmms)
    start = words.single_gaussians(run, hmms, lessons)
    gaussians = _GAUSSIANS.get(system.emissions)
    family = gaussians.for_data(observed(lessons)) if gaussians else None
    name = f"{system.emissions} {system.order}"
    grown = run.grow(name, start, lessons, COMPONENTS, family=family, pause_factor=PAUSE_FACTOR)
    return assemble(run, network, grown, SEARCH["words"])
