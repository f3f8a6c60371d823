"""How English speakers say the digits and symbols in a written word."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice, product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_LONGEST_CARDINAL = 12
"""Digits. A longer number is a code, read digit by digit."""

_SYMBOLS = {
    "%": ["percent"],
    "&": ["and"],
    "+": ["plus"],
    "@": ["at"],
    "°": ["degrees"],
    "°c": ["degrees celsius", "degrees"],
    "°f": ["degrees fahrenheit", "degrees"],
}
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound"}
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*|(?<!\w)\.\d+"
_PIECE = re.compile(
    rf"""(?P<hour>\d\d?):(?P<minute>\d\d)(?!\d)
    | (?P<ordinal>\d{{1,{_LONGEST_CARDINAL}}})(?:st|nd|rd|th)\b
    | (?P<decade>(?:\d\d)?[1-9]0)'?s\b
    | (?P<minus>^-)?(?P<before>[$€£])?(?P<number>{_NUMBER})(?P<after>[$€£])?
    | (?P<symbol>°[cf]\b|[%&+@°])
    | (?P<currency>[$€£])
    | (?P<letters>[^\d\s%&+@°$€£.,:/_-]+)""",
    re.VERBOSE,
)


def readings(word: str, limit: int = 6) -> list[list[str]]:
    """Ways to say a word as plain words, the commonest first.

    >>> readings("pm2.5")
    [['pm', 'two', 'point', 'five']]
    """
    pieces = [_say(piece) for piece in _PIECE.finditer(word)]
    return [reading.split() for reading in islice(_joined(*pieces), limit)] if pieces else []


def _say(piece: re.Match[str]) -> list[str]:
    if piece["hour"]:
        return _time(int(piece["hour"]), int(piece["minute"]))
    if piece["ordinal"]:
        return [_spell(int(piece["ordinal"]), "ordinal")]
    if piece["decade"]:
        return [re.sub("y$", "ie", _spell(int(piece["decade"]), "numbering-year")) + "s"]
    if piece["number"]:
        sign = ["minus", "negative"] if piece["minus"] else [""]
        unit = _CURRENCIES.get(piece["before"] or piece["after"], "")
        if unit and piece["number"] != "1":
            unit += "s"
        return list(islice(_joined(sign, _number(piece["number"]), [unit]), 8))
    if piece["currency"]:
        return [_CURRENCIES[piece["currency"]] + "s"]
    return _SYMBOLS[piece["symbol"]] if piece["symbol"] else [piece["letters"]]


def _time(hour: int, minute: int) -> list[str]:
    if minute == 0:
        return list(_joined([_spell(hour)], ["o'clock", "", "hundred"]))
    return [f"{_spell(hour)} {'oh ' * (minute < 10)}{_spell(minute)}"]


def _number(written: str) -> list[str]:
    whole, *fractions = written.split(".")
    said = _integer(whole) if whole else [""]
    if fractions and whole == "0":
        said = ["zero", "", "oh"]
    return list(islice(_joined(said, *([f"point {way}" for way in _digits(f)] for f in fractions)), 8))


def _integer(written: str) -> list[str]:
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL or int(digits[0]) == 0:
        return _digits(digits)
    value = int(digits)
    ways = [_spell(value), _spell(value, "cardinal-verbose")]
    ways.append(re.sub("^one (?=hundred|thousand|million)", "a ", ways[-1]))
    if len(written) in (3, 4) and value % 100:  # years and room numbers go in pairs
        ways.append(_time(*divmod(value, 100))[0])
    elif len(written) == 4 and value % 1000:
        ways.append(f"{_spell(value // 100)} hundred")
    if digits == written and len(digits) > 2:
        ways += _digits(digits)
    return list(dict.fromkeys(ways))


def _digits(digits: str) -> list[str]:
    said = " ".join(_spell(int(digit)) for digit in digits)
    return list(dict.fromkeys([said, said.replace("zero", "oh")]))


def _joined(*parts: Sequence[str]) -> "map[str]":
    return map(" ".join, product(*parts))


def _spell(value: int, rules: str = "cardinal") -> str:
    spelled = _english().format_number(value, ruleset_names=[f"spellout-{rules}"]).text
    return " ".join(re.findall("[a-z]+", spelled))


@cache
def _english() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine  # most grammars hold no digit

    return RbnfEngine.for_language("en")
