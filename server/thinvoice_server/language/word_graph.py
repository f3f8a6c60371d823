"""The sentences of a grammar or a transcript, as a weighted automaton over words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class WordGraph:
    """Every arc says a word, every state lies on a path from state 0 to a final one, and costs are nats."""

    words: tuple[str, ...]
    source: NDArray[np.int32]
    """(arcs,), sorted."""
    target: NDArray[np.int32]
    word: NDArray[np.int32]
    """(arcs,) indices into `words`."""
    cost: NDArray[np.float32]
    final: NDArray[np.float32]
    """(states,) the cost of stopping there; infinite where a sentence cannot end."""

    @classmethod
    def from_arcs(cls, arcs: Iterable[tuple[int, int, str, float]], final: Sequence[float]) -> Self:
        """From (source, target, word, cost) in order of source."""
        ids: dict[str, int] = {}
        rows = [(source, target, ids.setdefault(word, len(ids)), cost) for source, target, word, cost in arcs]
        columns = np.array(rows).reshape(-1, 4).T
        source, target, word = (column.astype(np.int32) for column in columns[:3])
        return cls(
            tuple(ids), source, target, word, columns[3].astype(np.float32), np.array(final, np.float32)
        )

    @classmethod
    def sequence(cls, words: Sequence[str]) -> Self:
        """Exactly these words, in order."""
        return cls.from_arcs(
            ((i, i + 1, word, 0.0) for i, word in enumerate(words)), [inf] * len(words) + [0]
        )

    @classmethod
    def loop(cls, words: Iterable[str]) -> Self:
        """One or more of these words, in any order."""
        distinct = dict.fromkeys(words)
        return cls.from_arcs(((source, 1, word, 0.0) for source in (0, 1) for word in distinct), [inf, 0])

    @property
    def is_deterministic(self) -> bool:
        return len(np.unique(self.source.astype(np.int64) * len(self.words) + self.word)) == len(self.word)
