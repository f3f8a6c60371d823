"""Two passes of the decoder.

The first searches the transcript's words, with any pronunciation and optional pauses. The second searches
each *phrase*, the words between two pauses, in a graph whose "words" are the phones of those pronunciations.

The search places any text on any sound, so the fit is judged afterwards. A word's *strain* is its misfit as a
share of what states picked at random would have had over the same steps.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.hmm import SHORT_PAUSE
from thinvoice_server.acoustics.network import NetworkRun
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_words
from thinvoice_server.search.confidence import HeardWord, Hypothesis
from thinvoice_server.search.decoder import Decoder
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames
from thinvoice_shared.results import Gesture, Span

MOST_STRAIN = 0.3
_WORDS_JUDGED_TOGETHER = 8
_BEAM = 5000.0
"""Nats: enough to find the way back after some seconds that the transcript does not cover."""
_FORBIDDEN = 4 * _BEAM
_STEPS_AT_ONCE = 512

Label = Gesture
"""A span with a name: a word, a phone or a feature's value."""


@dataclass(frozen=True)
class Alignment:
    frames: Frames
    tiers: Mapping[str, Sequence[Label]]
    """`words`; `phones` unless the model's units are words; and the articulatory features if it has them."""
    doubts: Sequence[Span]
    """Stretches that do not sound like their words."""


class Aligner:
    def __init__(self, model: Model, most_strain: float = MOST_STRAIN) -> None:
        self._most_strain = most_strain
        search = replace(model.search, grammar_beam=_BEAM, grammar_word_cost=0.0, articulation_weight=0.0)
        self._model = replace(model, search=search)
        phones = {unit: ((unit,),) for unit in model.hmms.units}
        self._phone_model = replace(
            model,
            search=replace(search, pause_cost=_FORBIDDEN),
            pronouncer=replace(model.pronouncer, extra=phones),
            articulation=None,
        )

    def __call__(self, words: Sequence[str], statics: np.ndarray) -> Alignment:
        """InputError if a word cannot be pronounced, or if most of the transcript does not fit."""
        model, frames = self._model, len(statics)
        decoder = Decoder(model, compile_words(model, WordGraph.sequence(words)))
        observations = self._observe(statics)
        chance = _search(model, decoder, observations)
        hypothesis = next(decoder.hypotheses(), None)
        if hypothesis is None:
            raise InputError("the recording is too short for its transcript, or ends before it does")
        doubts = _doubts(hypothesis, chance, model.network.step, self._most_strain)

        tiers = {"words": [Label(each.start, each.end, each.word) for each in hypothesis.words]}
        if SHORT_PAUSE not in model.hmms.units:  # which only whole-word models have
            tiers = {"words": [], "phones": []}
            for phrase in _phrases(hypothesis.words):
                for word, phones in zip(phrase, self._phones(phrase, observations), strict=True):
                    tiers["words"].append(Label(phones[0].start_frame, phones[-1].end_frame, word.word))
                    tiers["phones"] += phones
        for labels in filter(None, tiers.values()):  # the last step may overhang the audio
            labels[-1] = replace(labels[-1], end_frame=min(labels[-1].end_frame, frames))
        return Alignment(frames, tiers | (decoder.tracker.tracks(frames) if decoder.tracker else {}), doubts)

    def _observe(self, statics: np.ndarray) -> np.ndarray:
        run, size = NetworkRun(self._model.network), 4 * _STEPS_AT_ONCE
        starts = range(0, len(statics), size)
        return np.concatenate([run.feed(statics[at : at + size], last=at == starts[-1]) for at in starts])

    def _phones(self, phrase: Sequence[HeardWord], observations: np.ndarray) -> list[list[Label]]:
        """Those of each word."""
        model, hmms = self._phone_model, self._model.hmms
        arcs, state = [], 0
        for index, word in enumerate(phrase):
            spellings = hmms.spell(word.word, self._model.pronouncer(word.word))
            end, inside = state + 1 + sum(len(units) - 1 for units in spellings), state + 1
            for units in spellings:
                states = [state, *range(inside, inside := inside + len(units) - 1), end]
                names = (f"{index} {hmms.units[unit]}" for unit in units)
                arcs += [(*arc, name, 0.0) for arc, name in zip(pairwise(states), names, strict=True)]
            state = end
        graph = WordGraph.from_arcs(sorted(arcs), [inf] * state + [0.0])
        sounds = replace(graph, words=tuple(name.partition(" ")[2] for name in graph.words))
        start, end, step = phrase[0].start, phrase[-1].end, model.network.step
        decoder = Decoder(model, replace(compile_words(model, sounds), words=graph.words), origin=start)
        _search(model, decoder, observations[start // step : end // step])
        phones: list[list[Label]] = [[] for _ in phrase]
        for heard in next(decoder.hypotheses()).words:
            owner, _, phone = heard.word.partition(" ")
            phones[int(owner)].append(Label(heard.start, heard.end, phone))
        return phones


def _search(model: Model, decoder: Decoder, observations: np.ndarray) -> np.ndarray:
    """Feeds the decoder. Gives each step's mean misfit over all states, in nats."""
    chance = []
    for first in range(0, len(observations), _STEPS_AT_ONCE):
        steps = observations[first : first + _STEPS_AT_ONCE]
        decoder.feed(decoder.now, steps, costs := model.costs(steps))
        chance.append(costs.sum(axis=1, dtype=np.int32) / costs.shape[1] - costs.min(axis=1))
    return np.concatenate(chance) / COST_PER_NAT


def _phrases(words: Sequence[HeardWord]) -> Iterator[Sequence[HeardWord]]:
    starts = [at for at in range(len(words)) if not at or words[at].start > words[at - 1].end]
    return (words[first:stop] for first, stop in pairwise([*starts, len(words)]))


def _doubts(hypothesis: Hypothesis, chance: np.ndarray, step: Frames, most_strain: float) -> list[Span]:
    words = hypothesis.words
    misfit = np.array([word.acoustic_misfit for word in words])
    allowed = most_strain * np.array([chance[word.start // step : word.end // step].sum() for word in words])
    if (strain := (misfit.sum() + hypothesis.pause_misfit) / chance.sum()) > most_strain:
        raise InputError(
            f"the recording does not sound like its transcript; "
            f"if that is right, raise --max-strain above {strain:.2f}"
        )
    together = np.ones(min(len(words), _WORDS_JUDGED_TOGETHER))
    strained = np.convolve(np.convolve(misfit - allowed, together, "valid") > 0, together) > 0
    edges = np.flatnonzero(np.diff(strained, prepend=False, append=False)).reshape(-1, 2)
    return [Span(words[first].start, words[stop - 1].end) for first, stop in edges]
