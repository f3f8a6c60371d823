"""How likely a word or a sentence is to be right: logistic regressions on what the search saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log, log1p, sqrt
from typing import Any, NamedTuple

from thinvoice_shared.errors import ModelError
from thinvoice_shared.frames import Frames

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


@dataclass(frozen=True)
class Calibration:
    """A weight for each number of `evidence`. Before training fits them, the lattice's posterior stands alone."""

    word: tuple[float, ...] = (0, 1, 0, 0, 0)
    sentence: tuple[float, ...] = (0, 1, 0, 0, 0, 0, 0, 0, 0)
    threshold: float = 0.0
    """A grammar's sentence is a no-match below this confidence."""

    @classmethod
    def checked(cls, stored: Mapping[str, Any]) -> "Calibration":
        word, sentence = (tuple(map(float, stored[name])) for name in ("word", "sentence"))
        fits = (
            len(word) == len(cls.word)
            and len(sentence) == len(cls.sentence)
            and 0 <= stored["threshold"] <= 1
        )
        if not fits or not all(abs(weight) < 1e6 for weight in word + sentence):
            raise ModelError("its calibration has the wrong number of weights, or one out of range")
        return cls(word, sentence, float(stored["threshold"]))

    def of_word(self, word: HeardWord) -> float:
        return _logistic(self.word, word.evidence())

    def of_sentence(self, hypothesis: Hypothesis) -> float:
        return _logistic(self.sentence, hypothesis.evidence())


def _signed_root(value: float) -> float:
    return sqrt(value) if value >= 0 else -sqrt(-value)


def _logistic(weights: tuple[float, ...], evidence: tuple[float, ...]) -> float:
    odds = sum(weight * value for weight, value in zip(weights, evidence, strict=True))
    return 1 / (1 + exp(min(-odds, 50)))
