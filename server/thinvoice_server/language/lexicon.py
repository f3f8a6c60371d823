"""Words and their pronunciations."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from thinvoice_server.language.storage import load_vectors, pack_lines, save_vectors, unpack_lines
from thinvoice_server.language.text import fold, is_marker, read_lines
from thinvoice_shared.errors import InputError

Pronunciation = tuple[str, ...]

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ARPABET = {phone: phone for phone in f"{_VOWELS} {_CONSONANTS}".split()} | {
    f"{vowel}{stress}": vowel for vowel in _VOWELS.split() for stress in "012"
}
"""From each symbol of CMUdict to its phone without stress."""

_COMMENT = re.compile(r"^(?:;;;|##|#$|# |// ).*|\s#(?:\s.*|$)")
_FIELD = re.compile(r'[^\s;,"]+')
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITY = re.compile(r"1|\d*\.\d+(?:e-?\d+)?")
_EXTRA_PHONE = re.compile("[A-Z]{1,3}[012]?")
"""Such as AX or SIL, which some lexicons add to ARPAbet."""
_COLUMN_TITLES = re.compile("(?:word|spelling|grapheme)s? (?:phon|pron|transcr|ipa|arpa).*")
_TITLE_LINES = 4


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
        entries: dict[str, list[list[str]]] = {}
        for _, word, phones in _read_rows(Path(path)):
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


class _Row(NamedTuple):
    line: int
    word: str
    phones: list[str]


def _read_rows(path: Path) -> list[_Row]:
    rows = []
    for number, line in read_lines(path):
        word, *phones = _FIELD.findall(_COMMENT.sub("", line)) or [""]
        if word and not is_marker(word):
            rows.append(_Row(number, fold(_VARIANT.sub("", word)), phones))
    if any(row.phones and "." in row.phones[0] and _PROBABILITY.fullmatch(row.phones[0]) for row in rows):
        for row in rows:  # as in Kaldi's lexiconp.txt; elsewhere "1" may be a phone
            row.phones[:] = dropwhile(_PROBABILITY.fullmatch, row.phones)

    # Other alphabets tell phones apart by case and mark tones with digits, so only ARPAbet is tidied.
    plain = {phone: ARPABET.get(phone.upper()) for phone in {phone for row in rows for phone in row.phones}}
    arpabet = 2 * sum(all(map(plain.get, row.phones or [""])) for row in rows) > len(rows)
    for index, row in reversed(list(enumerate(rows[:_TITLE_LINES]))):
        if _COLUMN_TITLES.fullmatch(" ".join([row.word, *row.phones]).lower()) or (
            index == 0 and arpabet and not any(plain[phone] for phone in row.phones)
        ):
            rows = rows[index + 1 :]
            break
    if not rows:
        raise InputError(f"{path} holds no pronunciations")
    for row in rows:
        if not row.phones:
            raise InputError(f"{path}, line {row.line}: expected a word and then its phones")
        for phone in row.phones if arpabet else ():
            if not plain[phone] and not _EXTRA_PHONE.fullmatch(phone):
                raise InputError(f"{path}, line {row.line}: {phone[:40]!r} is not an ARPAbet phone")
        if arpabet:
            row.phones[:] = [plain[phone] or phone.rstrip("012") for phone in row.phones]
    return rows
