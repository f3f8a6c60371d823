"""From text as people write it to lower-case words without punctuation, in any script."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from thinvoice_shared.errors import InputError

_APOSTROPHES = re.compile("[’‘`´]")
_DASHES = re.compile("[‐‑−]")
_INVISIBLE = re.compile("[\u00ad\u200e\u200f\u202a-\u202e\u2060\ufe0f\ufeff]")
_UNSPOKEN = re.compile(r"[^\w\s'.,:/%&+$€£°@\u200c\u200d-]")
"""Punctuation, but also combining marks, which Python does not count as parts of words."""
_SPOKEN = r"[^\s'.,:/_-]"
_TOKEN = re.compile(
    rf"(?:(?<!\S)[-.](?=\d))?{_SPOKEN}+(?:(?:['./_-]|(?<=\d)[,:](?=\d)){_SPOKEN}+)*",
)
_SAYABLE = re.compile(r"[\w%&+$€£°@]")
"""Unlike the joiners that an emoji leaves behind."""
_COMPOUND = re.compile(r"(?<=\D)[-/](?=\D)")
_ANNOTATION = re.compile(r"<[^\s<>]*>|\[[^\s\[\]]*\]")
_PLAIN = re.compile(r"[a-z ]*")


def fold(text: str) -> str:
    """One spelling for what differs only in case, Unicode form or the shape of an apostrophe."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", _INVISIBLE.sub("", text)))
    return _DASHES.sub("-", text.replace("İ", "i").lower())


def tokens(text: str) -> list[str]:
    """The words of a grammar or a phrase, which keep their inner punctuation.

    >>> tokens("Wi-Fi on, at 7:30; PM2.5?")
    ['wi-fi', 'on', 'at', '7:30', 'pm2.5']
    """
    text = fold(text)
    if _PLAIN.fullmatch(text):
        return text.split()
    return list(filter(_SAYABLE.search, _TOKEN.findall(_UNSPOKEN.sub(_keep_mark, text))))


def words(sentence: str) -> list[str]:
    """The words of a transcript or of a language model's text: compounds are split, annotations dropped.

    >>> words("“Twenty-one,” she’d said. [noise]")
    ['twenty', 'one', "she'd", 'said']
    """
    return tokens(_COMPOUND.sub(" ", fold(_ANNOTATION.sub(" ", sentence))))


def is_marker(word: str) -> bool:
    """Whether it is an annotation such as <s>, <unk> or [noise]."""
    return bool(_ANNOTATION.fullmatch(word))


def _keep_mark(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0]).startswith("M") else " "


def read_sentences(paths: Iterable[Path]) -> Iterator[list[str]]:
    """The words of each line."""
    return (words(line) for path in paths for _, line in read_lines(path))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered, stripped lines of a UTF-8 file, but for blank ones. A name in .gz means gzip."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                if "\ufffd" in line or "\0" in line:
                    raise InputError(f"{path}, line {number}: this is not UTF-8 text; save the file as UTF-8")
                if line := line.strip():
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
