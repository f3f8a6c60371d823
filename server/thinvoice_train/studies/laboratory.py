"""What every study needs: corpora, features, decoding, and a way to report."""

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
from thinvoice_train.corpora import Utterance, ignore, read_corpus
from thinvoice_train.evaluation import Decoded, Rate, score
from thinvoice_train.evaluation.scoring import bootstrap, word_edits
from thinvoice_train.extraction import Extraction, extract
from thinvoice_train.recipes.material import Material
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run
from thinvoice_train.shards import Shard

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
        return Run.start(material, recipe, pronouncer, self.cache, self.executor, say, ignore)


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def heard_in(shards: Iterable[Shard]) -> Heard:
    return [pair for shard in shards for pair in zip(shard.utterances, shard.load(), strict=True)]


def recognise(model: Model, language: Language, heard: Heard) -> list[Decoded]:
    """Each utterance whole and with no rejection, so that features that no profile sends can take part."""
    best = (next(decode(model, language, features).hypotheses(), None) for _, features in heard)
    return [
        Decoded(utterance, tuple(each.word for each in hypothesis.words) if hypothesis else ())
        for (utterance, _), hypothesis in zip(heard, best, strict=True)
    ]


def word_errors(decoded: Sequence[Decoded]) -> Rate:
    rate = score(decoded).word_errors
    assert rate is not None
    return rate


def more_errors(these: Sequence[Decoded], those: Sequence[Decoded]) -> str:
    """In points. Both systems hear the same drawn speakers, so this interval is narrower than each one's own."""
    said = [each.utterance.words or () for each in these]
    more = [
        len(word_edits(words, this.words)) - len(word_edits(words, that.words))
        for words, this, that in zip(said, these, those, strict=True)
    ]
    rate = bootstrap(more, [len(words) for words in said], [each.utterance.speaker for each in these])
    assert rate is not None
    return f"{rate.percent:+.1f} ({rate.low:+.1f} to {rate.high:+.1f})".replace("-", "−")


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, cells)) + " |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join([title, "", *lines, "", ""])
