"""Training data in the form that Baum-Welch reads again and again: observations beside transcript graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.unit_graph import UnitGraph, Units, expand_words
from thinvoice_shared.errors import InputError
from thinvoice_train.acoustics.forward_backward import align, without_timeless_nodes
from thinvoice_train.checkpoints import read, write
from thinvoice_train.shards import Shard


class Example(NamedTuple):
    id: str
    observations: np.ndarray
    graph: UnitGraph


@dataclass(frozen=True)
class Lesson:
    """The examples of one shard, on disk."""

    path: Path
    shard: Path
    steps: int

    def load(self) -> list[Example]:
        return read(self.path)


@dataclass(frozen=True)
class LessonPlan:
    """What a worker needs to make one lesson."""

    path: Path
    shard: Shard
    wanted: frozenset[str]
    spellings: Mapping[str, Sequence[Units]]
    hmms: HmmSet
    network: Network

    def carry_out(self) -> Lesson:
        examples = []
        for utterance, statics in zip(self.shard.utterances, self.shard.load(), strict=True):
            if utterance.id in self.wanted and len(statics):
                graph = transcript_graph(utterance.words or (), self.spellings, self.hmms)
                examples.append(Example(utterance.id, self.network(statics), graph))
        write(self.path, examples)
        return Lesson(self.path, self.shard.path, sum(len(example.observations) for example in examples))


def transcript_graph(
    words: Sequence[str], spellings: Mapping[str, Sequence[Units]], hmms: HmmSet
) -> UnitGraph:
    """Any pronunciation of each word, with optional pauses around each."""
    sequence = WordGraph.sequence(words)
    return without_timeless_nodes(
        expand_words(sequence, [spellings[word] for word in sequence.words], hmms, share=False)
    )


def align_words(model: Model, words: Sequence[str], observations: np.ndarray) -> np.ndarray:
    """A finished model's likeliest states. InputError if it cannot say the words, or does not hear them."""
    hmms = model.hmms
    graph = transcript_graph(words, {word: hmms.spell(word, model.pronouncer(word)) for word in words}, hmms)
    if (states := align(graph, hmms, model.emissions, observations)) is None:
        raise InputError("the recording does not sound like its transcript")
    return states
