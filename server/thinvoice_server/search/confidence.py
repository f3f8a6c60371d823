"""How likely a word or a sentence is to be right: logistic regressions on what the search saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import exp, log, log1p, sqrt
from typing import Any, NamedTuple

from thinvoice_shared.errors import ModelError
from thinvoice_shared.frames import Frames

KINDS = "several words", "lone word", "drilled word"
"""Of sentence. Other speech imitates one word far more easily, and a right drilled word fits far more closely."""
_SURE = 0.999
"""Posteriors beyond this only say that the rivals were pruned."""


class HeardWord(NamedTuple):
    word: str
    start: Frames
    end: Frames
    posterior: float
    """Among the paths of the lattice."""
    acoustic_misfit: float
    """Nats over the whole word."""
    articulatory_misfit: float

    @property
    def frames(self) -> Frames:
        return max(1, self.end - self.start)

    def evidence(self) -> tuple[float, ...]:
        posterior = min(max(self.posterior, 1 - _SURE), _SURE)
        misfits = (
            sqrt(self.acoustic_misfit / self.frames),
            _signed_root(self.articulatory_misfit / self.frames),
        )
        return 1.0, log(posterior / (1 - posterior)), *misfits, log(self.frames)


class Hypothesis(NamedTuple):
    words: tuple[HeardWord, ...]
    pause_misfit: float
    """Acoustic nats outside the words: speech that the sentence leaves unexplained."""
    shortfall: float
    """Nats behind the best path, which may be half-way through a sentence."""

    def evidence(self) -> tuple[float, ...]:
        frames = sum(word.frames for word in self.words)
        _, doubts, acoustic, articulatory, _ = zip(*(word.evidence() for word in self.words), strict=True)
        return (
            1.0,
            min(doubts),
            sqrt(sum(word.acoustic_misfit for word in self.words) / frames),
            max(acoustic),
            _signed_root(sum(word.articulatory_misfit for word in self.words) / frames),
            max(articulatory),
            sqrt(self.pause_misfit / frames),
            log1p(self.shortfall),
            log(frames),
        )


class Judge(NamedTuple):
    """For a grammar's sentences."""

    weights: tuple[float, ...] = (0, 1, 0, 0, 0, 0, 0, 0, 0)
    threshold: float = 0.0
    """A sentence is a no-match below this confidence."""


@dataclass(frozen=True)
class Calibration:
    """A weight for each number of `evidence`. Before training fits them, the lattice's posterior stands alone."""

    word: tuple[float, ...] = (0, 1, 0, 0, 0)
    judges: Mapping[str, Judge] = field(default_factory=lambda: dict.fromkeys(KINDS, Judge()))
    drilled: tuple[str, ...] = ()
    """Words that training heard alone hundreds of times."""

    @classmethod
    def checked(cls, stored: Mapping[str, Any]) -> "Calibration":
        def weights(given: Sequence[float], like: Sequence[float]) -> tuple[float, ...]:
            if len(given) != len(like) or not all(abs(weight) < 1e6 for weight in given):
                raise ModelError("its calibration has the wrong number of weights, or one out of range")
            return tuple(map(float, given))

        def judge(given: Sequence[float], threshold: float) -> Judge:
            if not 0 <= threshold <= 1:
                raise ModelError("a no-match threshold must be from 0 to 1")
            return Judge(weights(given, Judge().weights), float(threshold))

        judges = {kind: judge(*stored["judges"][kind]) for kind in KINDS}
        return cls(weights(stored["word"], cls.word), judges, tuple(map(str, stored["drilled"])))

    def of_word(self, word: HeardWord) -> float:
        return _logistic(self.word, word.evidence())

    def kind(self, hypothesis: Hypothesis) -> str:
        if len(hypothesis.words) > 1:
            return "several words"
        return "drilled word" if hypothesis.words[0].word in self.drilled else "lone word"

    def judge(self, hypothesis: Hypothesis) -> Judge:
        return self.judges[self.kind(hypothesis)]

    def of_sentence(self, hypothesis: Hypothesis) -> float:
        return _logistic(self.judge(hypothesis).weights, hypothesis.evidence())


def _signed_root(value: float) -> float:
    return sqrt(value) if value >= 0 else -sqrt(-value)


def _logistic(weights: tuple[float, ...], evidence: tuple[float, ...]) -> float:
    odds = sum(weight * value for weight, value in zip(weights, evidence, strict=True))
    return 1 / (1 + exp(min(-odds, 50)))
