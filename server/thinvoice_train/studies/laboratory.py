"""What every study needs: corpora, features, decoding, and a way to report."""

import hashlib
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import Language
from thinvoice_server.search.decoder import decode
from thinvoice_train.corpora import Utterance, read_corpus
from thinvoice_train.evaluation import Decoded
from thinvoice_train.extraction import Extraction, Shard, extract
from thinvoice_train.recipes.material import Material
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run
from thinvoice_train.recipes.training import start_run

Heard = Sequence[tuple[Utterance, np.ndarray]]
"""Each utterance with its features."""


class Findings(NamedTuple):
    tables: str
    """Markdown."""
    figure: Figure


@dataclass(frozen=True)
class Laboratory:
    corpora: Path
    cache: Path
    executor: Executor
    test: bool = False
    toy: bool = False

    def corpus(self, name: str) -> list[Utterance]:
        return read_corpus(self.corpora / name)

    def measured(self, task: str) -> str:
        """The name of the task's corpus to report on."""
        return f"{task}-{'test' if self.test else 'dev'}"

    def features(self, utterances: Sequence[Utterance], extraction: Extraction) -> list[Shard]:
        return extract(utterances, [extraction], self.cache, self.executor)[0]

    def start(self, recipe: Recipe, shards: list[Shard], pronouncer: Pronouncer) -> Run:
        """A training run on all of one copy of the data."""
        material = Material([shards], [], [each for shard in shards for each in shard.utterances], [])
        return start_run(material, recipe, pronouncer, self.cache, self.executor, say, lambda problem: None)


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def digest(*inputs: object) -> str:
    """For a step's name, so that steps from other inputs are kept apart."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def heard_in(shards: Iterable[Shard]) -> Heard:
    return [pair for shard in shards for pair in zip(shard.utterances, shard.load(), strict=True)]


def recognise(model: Model, language: Language, heard: Heard) -> list[Decoded]:
    """Each utterance whole and with no rejection, so that features that no profile sends can take part."""
    best = (next(decode(model, language, features).hypotheses(), None) for _, features in heard)
    return [
        Decoded(utterance, tuple(each.word for each in hypothesis.words) if hypothesis else ())
        for (utterance, _), hypothesis in zip(heard, best, strict=True)
    ]


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join([title, "", *lines, "", ""])
