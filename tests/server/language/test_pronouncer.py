import random

import pytest

from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.numbers import readings
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.text import tokens, words
from thinvoice_shared.errors import InputError, LimitError, ThinvoiceError

WORDS = {
    "cafe": "K AE F EY",
    "five": "F AY V",
    "garage": "G ER AA ZH",
    "m.": "EH M",
    "one": "W AH N",
    "p.": "P IY",
    "point": "P OY N T",
    "twenty": "T W EH N T IY",
    "two": "T UW",
}
LEXICON = Lexicon({word: [phones.split()] for word, phones in WORDS.items()})


def said(pronouncer, word):
    return [" ".join(phones) for phones in pronouncer(word)]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("“Well—it’s 'FINE',” said Mr. O'Neil...", "well it's fine said mr o'neil"),
        ("<s> twenty-one and/or [noise] <unk> </s>", "twenty one and or"),
        ("a,b;c\td\u00a0e 1,000 at 7:30: -5°C, 50%", "a b c d e 1,000 at 7:30 -5°c 50%"),
        ("ÉTÉ e\u0301te\u0301 İyi Stra\u00adße ﬁn ２１", "été été iyi straße fin 21"),
        ("नमस्ते, दुनिया। ¿Qué? Привет! 你好。", "नमस्ते दुनिया qué привет 你好"),
        ("--- ... 👨\u200d🔧 ok❤\ufe0f", "ok"),
    ],
)
def test_words(sentence, expected):
    assert words(sentence) == words(expected) == expected.split()


@pytest.mark.parametrize(
    ("word", "ways"),
    [
        ("21", ["twenty one"]),
        ("105", ["one hundred five", "a hundred and five", "one oh five"]),
        ("1984", ["nineteen eighty four", "one nine eight four"]),
        ("1,200", ["one thousand two hundred"]),
        ("007", ["zero zero seven", "oh oh seven"]),
        ("0.25", ["zero point two five", "point two five"]),
        ("-5°c", ["minus five degrees celsius"]),
        ("22nd", ["twenty second"]),
        ("1980s", ["nineteen eighties"]),
        ("7:05", ["seven oh five"]),
        ("7:00", ["seven o'clock"]),
        ("$1", ["one dollar"]),
        ("20€", ["twenty euros"]),
        ("50%", ["fifty percent"]),
        ("r&b", ["r and b"]),
        ("covid-19", ["covid nineteen"]),
        ("1" * 20, [" ".join(["one"] * 20)]),
    ],
)
def test_numbers_and_symbols_are_read_out(word, ways):
    assert set(ways) <= {" ".join(reading) for reading in readings(word)}


@pytest.mark.parametrize(
    ("written", "phones"),
    [
        ("Café", "K AE F EY"),
        ("21", "T W EH N T IY W AH N"),
        ("PM2.5", "P IY EH M T UW P OY N T F AY V"),
        ("point-five", "P OY N T F AY V"),
        ("point's", "P OY N T S"),
        ("cafe’s", "K AE F EY Z"),
        ("garage's", "G ER AA ZH IH Z"),
    ],
)
def test_words_that_the_lexicon_lacks_are_put_together_from_those_it_has(written, phones):
    (word,) = tokens(written)
    assert said(Pronouncer(LEXICON), word) == [phones]


def test_a_request_overrides_the_lexicon_for_itself_alone():
    pronouncer = Pronouncer(LEXICON)
    extended = pronouncer.with_extra({"Toofy": ["t uw1 f iy0", "T UW F AY"], "two": ["T W AH"]})
    assert said(extended, "toofy") == ["T UW F IY", "T UW F AY"]
    assert said(extended, "toofy-2") == ["T UW F IY T W AH", "T UW F AY T W AH"]
    assert said(pronouncer, "two") == ["T UW"]
    with pytest.raises(InputError, match="cannot pronounce 'toofy'"):
        pronouncer("toofy")


@pytest.mark.parametrize(
    ("extra", "error", "message"),
    [
        ({"x": ["T QQ"]}, InputError, "'QQ', which is not one of the model's phones: AA AE"),
        ({"x": [" "]}, InputError, "not one of"),
        ({"x": []}, InputError, "as a list"),
        ({"x": "T UW"}, InputError, "as a list"),
        ({"new york": ["N"]}, InputError, "not one word"),
        ({"x": ["T " * 500]}, LimitError, "longer than 200 phones"),
        ({"x": ["T"] * 17}, LimitError, "more than 16"),
    ],
)
def test_bad_pronunciations_are_refused(extra, error, message):
    with pytest.raises(error, match=message):
        Pronouncer(LEXICON).with_extra(extra)


def test_odd_words_are_pronounced_or_refused():
    rng, pronouncer, pronounced = random.Random(0), Pronouncer(LEXICON), 0
    pieces = [*"0122555.,:-/%$°'s٢é", "th", "one", "pm", "0" * 11, "2" * 60]
    for _ in range(3000):
        for word in tokens("".join(rng.choices(pieces, k=rng.randint(1, 5)))):
            try:
                variants = pronouncer(word)
            except ThinvoiceError:
                continue
            assert 0 < len(variants) <= 8 and all(variants)
            pronounced += 1
    assert pronounced > 300
