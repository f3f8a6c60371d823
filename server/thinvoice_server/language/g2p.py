"""Grapheme-to-phoneme conversion with a joint-sequence model (Bisani and Ney).

A graphone is one letter with the phones, perhaps none, that it stands for. The model is an n-gram over
graphones, and a word's pronunciation is the likeliest sequence of them that spells it.
"""

import unicodedata
from pathlib import Path
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from thinvoice_server.language.lexicon import Pronunciation
from thinvoice_server.language.ngram import NGram, Tables, advance

_BEAM = 8
"""Hypotheses kept after each letter."""


def letters(word: str) -> str:
    """Accents and the parts of a Hangul syllable are letters of their own."""
    return unicodedata.normalize("NFD", word)


class G2P:
    """The n-gram's words are graphones, written as "x K S". It reads a word from its end, which errs less."""

    def __init__(self, graphones: NGram) -> None:
        self.graphones = graphones
        self._phones = {index: name[1:].split() for index, name in graphones.spoken.items()}
        self._by_letter: dict[str, list[int]] = {}
        for index, name in graphones.spoken.items():
            self._by_letter.setdefault(name[:1], []).append(index)

    @property
    def phones(self) -> set[str]:
        return set().union(*self._phones.values())

    def __call__(self, word: str) -> Pronunciation:
        """Empty if the word has a letter that the lexicon never showed. An unknown accent is passed over."""
        spelling = [c for c in letters(word) if c in self._by_letter or unicodedata.category(c)[0] in "LN"]
        if not self._by_letter.keys() >= set(spelling):
            return ()
        steps = [self._by_letter[letter] for letter in reversed(spelling)] + [[self.graphones.end]]
        bounds = np.cumsum([0, *map(len, steps)])
        path = _best_path(self.graphones.tables, self.graphones.start, np.concatenate(steps), bounds)
        return tuple(phone for index in path[-2::-1].tolist() for phone in self._phones.get(index, ()))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(NGram.load(path))

    def save(self, path: str | Path) -> None:
        self.graphones.save(path)


@njit(cache=True, nogil=True)
def _best_path(tables: Tables, start: int, choices: NDArray[np.int64], bounds: NDArray[np.int64]) -> NDArray:
    """(steps,) the cheapest sequence that takes one of choices[bounds[i] : bounds[i + 1]] at step i."""
    steps = len(bounds) - 1
    cost = np.full((steps + 1, _BEAM), np.inf)
    state, parent, chosen = np.zeros((3, steps + 1, _BEAM), np.int64)
    cost[0, 0], state[0, 0] = 0.0, start
    for step in range(1, steps + 1):
        worst = 0
        for hypothesis in range(_BEAM):
            if cost[step - 1, hypothesis] == np.inf:
                continue
            for choice in choices[bounds[step - 1] : bounds[step]]:
                added, following = advance(tables, state[step - 1, hypothesis], choice)
                total = cost[step - 1, hypothesis] + added
                if total >= cost[step, worst]:
                    continue
                slot = worst
                for rival in range(_BEAM):
                    if state[step, rival] == following:
                        slot = rival
                if total < cost[step, slot]:
                    cost[step, slot], state[step, slot] = total, following
                    parent[step, slot], chosen[step, slot] = hypothesis, choice
                    worst = cost[step].argmax()
    path = np.empty(steps, np.int64)
    slot = cost[steps].argmin()
    for step in range(steps, 0, -1):
        path[step - 1], slot = chosen[step, slot], parent[step, slot]
    return path
