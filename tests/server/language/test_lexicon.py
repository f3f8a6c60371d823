import pytest

from thinvoice_server.language.lexicon import Lexicon
from thinvoice_shared.errors import InputError, ModelError

ENTRIES = {"a": (("AH",), ("EY",)), "a's": (("EY", "Z"),), "café": (("K", "AE", "F", "EY"),)}


def read(tmp_path, text):
    (tmp_path / "words.dict").write_text(text, encoding="utf-8", newline="")
    return Lexicon.read(tmp_path / "words.dict")


@pytest.mark.parametrize(
    "text",
    [
        ";;; CMUdict\nA  AH0\nA(1)  EY1\nA'S  EY1 Z\nCAFÉ  K AE0 F EY1 # french\n",
        "\ufeffa\tah\r\n\r\ncafe\u0301\tk ae f ey\r\na\tey\r\na\tey1\r\na’s\tey z",
        "a 1.0 AH\na 0.25 EY\na's 1 EY Z\ncafé 0.99 0.1 1.0 1.0 K AE F EY\n<unk> 1.0 spn\n",
        'word;phones\n"a";"AH"\na;EY\n;\na\'s;EY Z;\ncafé;K AE F EY\n',
        "My words\n\nWord,Pronunciation\na,AH\na(2),EY\na's,EY Z\ncafé,K AE F EY\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == ENTRIES


def test_other_alphabets_keep_their_case_and_tones(tmp_path):
    lexicon = read(tmp_path, "word\tIPA\n妈 m a1\n马 m a3\nSchaf S a: f\nsaß s a: s\nschön S 2 n\nöl 2 l")
    assert lexicon["妈"] == (("m", "a1"),) and lexicon["öl"] == (("2", "l"),)
    assert {"S", "s", "a3"} <= set(lexicon.phones) and "word" not in lexicon


def test_a_word_may_be_its_own_unit(tmp_path):
    assert list(read(tmp_path, "yes yes\nno no\n")) == ["no", "yes"]


def test_writing_and_saving_lose_nothing(tmp_path):
    Lexicon(ENTRIES).write(tmp_path / "text")
    Lexicon(ENTRIES).save(tmp_path / "saved")
    for lexicon in Lexicon.read(tmp_path / "text"), Lexicon.load(tmp_path / "saved"):
        assert lexicon == ENTRIES
        assert lexicon.phones == ("AE", "AH", "EY", "F", "K", "Z")
        assert not any(word in lexicon for word in ("", "a'", "caf", "zebra"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a AH\nb\n", "line 2: expected a word and then its phones"),
        (b"a AH\ncaf\xe9 K AE F EY\n", "line 2: this is not UTF-8"),
        ("a AH".encode("utf-16"), "line 1: this is not UTF-8"),
        (b"a AH\nnew york N UW Y AO R K\nb B IY\nc S IY\n", "line 2: 'york' is not an ARPAbet phone"),
        (b"\n", "no pronunciations"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    (tmp_path / "words.dict").write_bytes(content)
    with pytest.raises(InputError, match=f"words.dict.*{message}"):
        Lexicon.read(tmp_path / "words.dict")


def test_missing_files(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        Lexicon.read(tmp_path / "none")
    with pytest.raises(ModelError):
        Lexicon.load(tmp_path / "none")
