"""Files with a word and its phones on each line: CMUdict's, Kaldi's, or a spreadsheet's."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from thinvoice_shared.errors import InputError

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
ARPABET = {phone: phone for phone in f"{_VOWELS} {_CONSONANTS}".split()} | {
    f"{vowel}{stress}": vowel for vowel in _VOWELS.split() for stress in "012"
}
"""From each symbol of CMUdict to its phone without stress."""

_COMMENT = re.compile(r"^(?:;;;|// ).*|(?:^|\s)#.*")
_FIELD = re.compile(r'[^\s;,"]+')
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITY = re.compile(r"1|\d*\.\d+(?:e-?\d+)?")
_COLUMN_TITLES = re.compile("(?:word|spelling|grapheme)s? (?:phon|pron|transcr|ipa|arpa).*")
_TITLE_LINES = 4


class Entry(NamedTuple):
    line: int
    word: str
    phones: list[str]


def parse_entries(lines: Iterable[tuple[int, str]], path: Path) -> list[Entry]:
    """From the numbered lines of `path`, without their comments, titles, probabilities and variants' numbers."""
    entries = []
    for number, line in lines:
        if fields := _FIELD.findall(_COMMENT.sub("", line.strip())):
            entries.append(Entry(number, _VARIANT.sub("", fields[0]), fields[1:]))
    if any("." in first and _PROBABILITY.fullmatch(first) for each in entries for first in each.phones[:1]):
        for entry in entries:  # as in Kaldi's lexiconp.txt; elsewhere "1" may be a phone
            entry.phones[:] = dropwhile(_PROBABILITY.fullmatch, entry.phones)
    del entries[: _titles(entries)]
    for entry in entries:
        if not entry.phones:
            raise InputError(f"{path}, line {entry.line}: expected a word and then its phones")
    return entries


def mostly_arpabet(entries: Sequence[Entry]) -> bool:
    known = {
        phone for phone in {phone for each in entries for phone in each.phones} if phone.upper() in ARPABET
    }
    return 2 * sum(known.issuperset(each.phones or [""]) for each in entries) > len(entries)


def _titles(entries: Sequence[Entry]) -> int:
    """How many of the first entries are the file's title, or its columns'."""
    for count, (_, word, phones) in reversed(list(enumerate(entries[:_TITLE_LINES], 1))):
        if _COLUMN_TITLES.fullmatch(" ".join([word, *phones]).lower()):
            return count
    if not entries or any(phone.upper() in ARPABET for phone in entries[0].phones):
        return 0
    return int(mostly_arpabet(entries))
