"""Error rates with confidence intervals, for any recogniser's output. A no-match says no words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Self

import jiwer
import numpy as np

from thinvoice_server.language.text import words
from thinvoice_shared.frames import Seconds
from thinvoice_shared.results import Result
from thinvoice_train.corpora import Utterance

ENOUGH_SPEAKERS = 8
"""With fewer, the bootstrap draws utterances, and its interval holds only for these speakers."""
RESAMPLES = 2000


@dataclass(frozen=True)
class Decoded:
    """What a recogniser made of an utterance."""

    utterance: Utterance
    words: tuple[str, ...]
    slots: Mapping[str, str] = field(default_factory=dict)
    cpu: Seconds = 0.0
    """An equal share of its batch's."""
    finals: tuple[Result, ...] = ()

    @classmethod
    def of(cls, utterance: Utterance, results: Iterable[Result], cpu: Seconds = 0.0) -> Self:
        """Joins a stream's finals in order, as `transcribe` does."""
        finals = tuple(result for result in results if result.is_final)
        said = tuple(word for final in finals for word in words(final.text))
        return cls(utterance, said, {k: v for final in finals for k, v in final.slots.items()}, cpu, finals)

    @property
    def has_wrong_words(self) -> bool:
        return self.utterance.words is not None and self.words != self.utterance.words

    @property
    def has_wrong_slots(self) -> bool:
        """A slot that is missing, extra or different, or a no-match."""
        if self.utterance.slots is None:
            return False
        expected = {name: words(value) for name, value in self.utterance.slots}
        return not self.words or expected != {name: words(value) for name, value in self.slots.items()}


@dataclass(frozen=True)
class Rate:
    """`count` in `total`, as a percentage with its 95% interval."""

    count: int
    total: int
    percent: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.percent:.1f} ({self.low:.1f}–{self.high:.1f})"


@dataclass(frozen=True)
class Scores:
    """A rate is None where the corpus has no references for it."""

    word_errors: Rate | None
    sentence_errors: Rate | None
    slot_errors: Rate | None
    """Utterances with any slot wrong."""
    accepted: Rate | None
    """Utterances that gave any words."""
    edits: Counter[tuple[str, str]]
    """How often each word was said and another heard. The empty word marks insertions and deletions."""
    by_speaker: bool
    """Whether the intervals come from drawing speakers."""


def score(decoded: Sequence[Decoded]) -> Scores:
    by_speaker = len({each.utterance.speaker for each in decoded}) >= ENOUGH_SPEAKERS

    def rate(items: Sequence[Decoded], counts: Sequence[int], totals: Sequence[int] = ()) -> Rate | None:
        groups = [each.utterance.speaker if by_speaker else each.utterance.id for each in items]
        return bootstrap(counts, totals or [1] * len(items), groups)

    transcribed = [each for each in decoded if each.utterance.words is not None]
    references = [each.utterance.words or () for each in transcribed]
    edits = [word_edits(said, each.words) for said, each in zip(references, transcribed, strict=True)]
    slotted = [each for each in decoded if each.utterance.slots is not None]
    return Scores(
        word_errors=rate(transcribed, [len(own) for own in edits], [len(said) for said in references]),
        sentence_errors=rate(transcribed, [each.has_wrong_words for each in transcribed]),
        slot_errors=rate(slotted, [each.has_wrong_slots for each in slotted]),
        accepted=rate(decoded, [bool(each.words) for each in decoded]),
        edits=Counter(edit for own in edits for edit in own),
        by_speaker=by_speaker,
    )


def word_edits(said: Sequence[str], heard: Sequence[str]) -> list[tuple[str, str]]:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    if said == heard:
        return []
    [chunks] = jiwer.process_words(" ".join(said), " ".join(heard)).alignments
    return [
        edit
        for chunk in chunks
        if chunk.type != "equal"
        for edit in zip_longest(
            said[chunk.ref_start_idx : chunk.ref_end_idx],
            heard[chunk.hyp_start_idx : chunk.hyp_end_idx],
            fillvalue="",
        )
    ]


def bootstrap(counts: Sequence[int], totals: Sequence[int], groups: Sequence[str]) -> Rate | None:
    """The ratio of two sums, with the percentile interval from drawing whole groups with replacement."""
    count, total = sum(counts), sum(totals)
    if not total:
        return None
    if all(n == 0 for n in counts) or list(counts) == list(totals):
        # Every draw would agree. The exact binomial bound is honest where an empty interval would not be.
        margin = 100 * (1 - 0.025 ** (1 / total))
        return Rate(count, total, 100, 100 - margin, 100) if count else Rate(0, total, 0, 0, margin)
    _, group = np.unique(groups, return_inverse=True)
    sums = np.array([np.bincount(group, counts), np.bincount(group, totals)])
    random, size = np.random.default_rng(0), sums.shape[1]
    drawn = np.array([sums.take(random.integers(size, size=size), 1).sum(1) for _ in range(RESAMPLES)])
    low, high = np.percentile(100 * drawn[:, 0] / np.maximum(drawn[:, 1], 1), [2.5, 97.5])
    return Rate(count, total, 100 * count / total, float(low), float(high))
