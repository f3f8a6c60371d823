"""Words and their pronunciations."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from thinvoice_server.language.storage import load_vectors, pack_lines, save_vectors, unpack_lines
from thinvoice_server.language.text import fold, read_lines
from thinvoice_shared.errors import InputError

Pronunciation = tuple[str, ...]

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ARPABET = {phone: phone for phone in f"{_VOWELS} {_CONSONANTS}".split()} | {
    f"{vowel}{stress}": vowel for vowel in _VOWELS.split() for stress in "012"
}
"""From each symbol of CMUdict to its phone without stress."""

_ENTRY = re.compile(
    r"""(?P<word>\S[^\s;,]*?)"?(?:\(\d+\))?"?
    (?:[\s;,]+\d*\.\d+(?:e-?\d+)?)*     # the probabilities of Kaldi's lexiconp.txt
    [\s;,]+(?P<phones>[^\s;,].*)""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"^(?:;;;|##|#$|# |// ).*|\s#(?:\s.*|$)|^[\s;,]*$")
_COLUMN_TITLES = {"word", "words", "spelling", "grapheme", "graphemes", "orthography"}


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
        rows = _read_rows(Path(path))
        if all(phone.upper() in ARPABET for phone in {phone for _, phones in rows for phone in phones}):
            rows = [(word, [ARPABET[phone.upper()] for phone in phones]) for word, phones in rows]
        else:  # other alphabets tell phones apart by case, and mark tones with digits
            rows = [(word, [ARPABET.get(phone, phone) for phone in phones]) for word, phones in rows]
        entries: dict[str, list[list[str]]] = {}
        for word, phones in rows:
            entries.setdefault(word, []).append(phones)
        return cls(entries)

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


def _read_rows(path: Path) -> list[tuple[str, list[str]]]:
    lines = [(number, text) for number, line in read_lines(path) if (text := _COMMENT.sub("", line))]
    rows = []
    for number, line in lines:
        entry = _ENTRY.fullmatch(line)
        if entry:
            rows.append((fold(entry["word"].lstrip('"')), re.findall(r'[^\s;,"]+', entry["phones"])))
        if not entry or not all(rows[-1]):
            raise InputError(f"{path}, line {number}: expected a word and then its phones, not {line[:60]!r}")
    if not rows:
        raise InputError(f"{path} holds no pronunciations")
    return rows
