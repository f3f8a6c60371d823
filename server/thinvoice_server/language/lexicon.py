"""Words and their pronunciations."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from thinvoice_server.language.storage import load_vectors, pack_lines, save_vectors, unpack_lines
from thinvoice_server.language.text import fold, is_marker, read_lines
from thinvoice_shared.errors import InputError
from thinvoice_shared.pronunciations import ARPABET, Entry, mostly_arpabet, parse_entries

Pronunciation = tuple[str, ...]

_EXTRA_PHONE = re.compile("[A-Z]{1,3}[012]?")
"""Such as AX or SIL, which some lexicons add to ARPAbet."""


class Lexicon(Mapping[str, tuple[Pronunciation, ...]]):
    """Lower-case words, each with its pronunciations in order of preference.

    It is held as sorted lines and searched by bisection, so that a large one loads in milliseconds.

    >>> Lexicon({"the": [("DH", "AH"), ("DH", "IY")]})["the"]
    (('DH', 'AH'), ('DH', 'IY'))
    """

    def __init__(self, entries: Mapping[str, Iterable[Sequence[str]]]) -> None:
        self._lines = sorted(
            "\t".join([word, *dict.fromkeys(map(" ".join, variants))]) for word, variants in entries.items()
        )

    def __getitem__(self, word: str) -> tuple[Pronunciation, ...]:
        key = word + "\t"
        index = bisect_left(self._lines, key)
        if index == len(self._lines) or not self._lines[index].startswith(key):
            raise KeyError(word)
        return tuple([tuple(phones.split()) for phones in self._lines[index].split("\t")[1:]])

    def __iter__(self) -> Iterator[str]:
        return (line.partition("\t")[0] for line in self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """Every phone in use, sorted."""
        return tuple(sorted({phone for line in self._lines for phone in line.partition("\t")[2].split()}))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """From a file in CMUdict's or Kaldi's format: on each line a word and then its phones."""
        path = Path(path)
        entries = [each for each in parse_entries(read_lines(path), path) if not is_marker(each.word)]
        if not entries:
            raise InputError(f"{path} holds no pronunciations")
        # Other alphabets tell phones apart by case and mark tones with digits, so only ARPAbet is tidied.
        arpabet = mostly_arpabet(entries)
        variants: dict[str, list[list[str]]] = {}
        for entry in entries:
            phones = _without_stress(entry, path) if arpabet else entry.phones
            variants.setdefault(fold(entry.word), []).append(phones)
        return cls(variants)

    def write(self, path: str | Path) -> None:
        """In CMUdict's format."""
        lines = (
            f"{word}{f'({number})' if number > 1 else ''} {' '.join(phones)}\n"
            for word, variants in self.items()
            for number, phones in enumerate(variants, 1)
        )
        Path(path).write_text("".join(lines), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """From a file that `save` wrote."""
        stored = load_vectors(Path(path), {"entries": np.uint8, "phones": np.uint8})
        lexicon = cls({})
        lexicon._lines = unpack_lines(stored["entries"], Path(path))
        lexicon.phones = tuple(unpack_lines(stored["phones"], Path(path)))
        return lexicon

    def save(self, path: str | Path) -> None:
        save_vectors(Path(path), {"entries": pack_lines(self._lines), "phones": pack_lines(self.phones)})


def _without_stress(entry: Entry, path: Path) -> list[str]:
    for phone in entry.phones:
        if phone.upper() not in ARPABET and not _EXTRA_PHONE.fullmatch(phone):
            raise InputError(f"{path}, line {entry.line}: {phone[:40]!r} is not an ARPAbet phone")
    return [phone.upper().rstrip("012") for phone in entry.phones]
