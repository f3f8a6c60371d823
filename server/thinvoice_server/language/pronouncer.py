"""Pronunciations for any written word: the request's own, the lexicon's, or else worked out."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product, zip_longest
from typing import TYPE_CHECKING, Self

from thinvoice_server.language.lexicon import Lexicon, Pronunciation
from thinvoice_server.language.numbers import readings
from thinvoice_server.language.text import tokens
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.pronunciations import ARPABET

if TYPE_CHECKING:
    from thinvoice_server.language.g2p import G2P

MAX_WORD_LETTERS = 100
MAX_PHONES = 200
"""In a pronunciation that a request gives."""
MAX_VARIANTS = 16
"""Of a word that a request pronounces."""

_WORKED_OUT_VARIANTS = 8
_LONGEST_INITIALISM = 4
_POSSESSIVE: dict[str, Pronunciation] = {
    **dict.fromkeys(["P", "T", "K", "F", "TH"], ("S",)),
    **dict.fromkeys(["S", "Z", "SH", "ZH", "CH", "JH"], ("IH", "Z")),
}
"""The English ending after these ARPAbet phones. After any other it is Z."""
_PLAIN_LETTERS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i", "ʻ": ""}
)


@dataclass(frozen=True)
class Pronouncer:
    """Called with a lower-case word, it gives at least one pronunciation, the likeliest first.

    >>> Pronouncer(Lexicon({"cafe": [("K", "AE", "F", "EY")], "two": [("T", "UW")]}))("café-2")
    (('K', 'AE', 'F', 'EY', 'T', 'UW'),)
    """

    lexicon: Lexicon
    g2p: "G2P | None" = None
    extra: Mapping[str, tuple[Pronunciation, ...]] = field(default_factory=dict)

    def with_extra(self, pronunciations: Mapping[str, Sequence[str]]) -> Self:
        """With a request's pronunciations, such as {"Zoey": ["Z OW1 IY0"]}, in place of the lexicon's."""
        extra = dict(self.extra)
        for written, variants in pronunciations.items():
            words = tokens(written)
            if len(words) != 1:
                raise InputError(f"a pronunciation is given for {written[:60]!r}, which is not one word")
            if isinstance(variants, str) or not variants:
                raise InputError(
                    f"give the pronunciations of {written[:60]!r} as a list, such as ['Z OW IY']"
                )
            if len(variants) > MAX_VARIANTS:
                raise LimitError(f"{written[:60]!r} has more than {MAX_VARIANTS} pronunciations")
            extra[words[0]] = tuple(dict.fromkeys(self._parse(words[0][:60], text) for text in variants))
        return replace(self, extra=extra)

    def __call__(self, word: str) -> tuple[Pronunciation, ...]:
        if listed := self._listed(word):
            return listed
        if len(word) > MAX_WORD_LETTERS:
            raise LimitError(f"the word {word[:40]!r}... is longer than {MAX_WORD_LETTERS} letters")
        by_reading = [self._read(reading, word) for reading in readings(word)]
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_reading)))
        if found := tuple(dict.fromkeys(in_turn))[:_WORKED_OUT_VARIANTS]:
            return found
        raise InputError(
            f"the model cannot pronounce {word!r}; spell it another way or give its pronunciation"
        )

    def _parse(self, word: str, text: str) -> Pronunciation:
        known = self.lexicon.phones
        phones = tuple(p if p in known else ARPABET.get(p.upper(), p) for p in text.split(None, MAX_PHONES))
        if len(phones) > MAX_PHONES:
            raise LimitError(f"a pronunciation of {word!r} is longer than {MAX_PHONES} phones")
        for phone in phones or ("",):
            if phone not in known:
                raise InputError(
                    f"the pronunciation of {word!r} has {phone[:20]!r}, which is not one of the model's "
                    f"phones: {' '.join(known[:100])}"
                )
        return phones

    def _listed(self, word: str) -> tuple[Pronunciation, ...]:
        return self.extra.get(word) or self.lexicon.get(word, ())

    def _read(self, reading: Sequence[str], written: str) -> list[Pronunciation]:
        """The words for digits and symbols are English, so another language's G2P must not guess at them."""
        return _in_sequence(
            self._listed(word) or (self._guess(word) if word in written else ()) for word in reading
        )

    def _guess(self, word: str) -> Sequence[Pronunciation]:
        plain = _without_accents(word)
        if listed := self._listed(plain):
            return listed
        if word.endswith("'s") and "ZH" in self.lexicon.phones and (owner := self._listed(word[:-2])):
            return [phones + _POSSESSIVE.get(phones[-1], ("Z",)) for phones in owner]
        if set(word).isdisjoint("aeiouy") and (spelled := self._spell(word)):
            return spelled
        said = (self.g2p(word) or self.g2p(plain)) if self.g2p else ()
        if not said:
            return ()
        return [said, *self._spell(word)] if len(word) <= _LONGEST_INITIALISM else [said]

    def _spell(self, word: str) -> list[Pronunciation]:
        """Letter by letter, where the lexicon names the letters as CMUdict does: "a.", "b."."""
        return _in_sequence(self._listed(f"{letter}.")[:1] for letter in word)


def _in_sequence(words: Iterable[Sequence[Pronunciation]]) -> list[Pronunciation]:
    return [tuple(chain(*choice)) for choice in islice(product(*words), _WORKED_OUT_VARIANTS)]


def _without_accents(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.translate(_PLAIN_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
