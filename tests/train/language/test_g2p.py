import random

import pytest

from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.store import G2P_FILE, load_language
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_train.language import g2p
from thinvoice_train.language.build import build_language, cmudict, inflecting_words

LATIN = {"sh": "SH", "x": "K S", "t": "T", "ll": "L", "ce": "S EH", "ca": "K AA", "oo": "UW", "i": "IY"}
HANGUL = {"한": "h a n", "국": "k u k", "하": "h a", "구": "k u", "난": "n a n"}
HANZI = {"光": "g u a ng", "明": "m i ng", "大": "d a", "天": "t i a n"}


def invented(spellings, count):
    rng = random.Random(0)
    drawn = [rng.choices(list(spellings), k=rng.randint(1, 6)) for _ in range(count)]
    return {"".join(parts): [tuple(" ".join(map(spellings.get, parts)).split())] for parts in drawn}


@pytest.mark.parametrize("spellings", [LATIN, HANGUL, HANZI], ids=["latin", "hangul", "hanzi"])
def test_a_regular_spelling_is_learnt_in_any_script(spellings):
    entries = list(invented(spellings, 900).items())
    model = g2p.train(dict(entries[:-100]))
    assert sum(model(word) in variants for word, variants in entries[-100:]) >= 97


def test_one_word_is_enough_to_train_on():
    assert g2p.train({"go": [("G", "OW")]})("go") == ("G", "OW")
    with pytest.raises(InputError, match="no words"):
        g2p.train({})


def test_a_built_language_pronounces_new_words_and_scores_its_text(tmp_path):
    Lexicon(invented(LATIN, 500)).write(tmp_path / "words.dict")
    (tmp_path / "text").write_text("Ti shooxitticell ti.\nTi шум 21 ti\n", encoding="utf-8")
    build_language(tmp_path / "model", tmp_path / "words.dict", [tmp_path / "text"])
    pronouncer, ngram = load_language(tmp_path / "model")
    assert list(ngram.spoken.values()) == ["ti", "shooxitticell"]
    assert pronouncer.lexicon["shooxitticell"][0][:5] == ("SH", "UW", "K", "S", "IY")
    assert pronouncer("tïxooshitica") == (("T", "IY", "K", "S", "UW", "SH", "IY", "T", "IY", "K", "AA"),)
    for word in "шум", "6":  # "six" is spelt with this language's letters, but is not its word
        with pytest.raises(InputError, match="cannot pronounce"):
            pronouncer(word)

    build_language(tmp_path / "model", tmp_path / "words.dict")
    assert load_language(tmp_path / "model")[1] is None
    g2p.train(invented(HANZI, 20)).save(tmp_path / "model" / G2P_FILE)
    with pytest.raises(ModelError, match="phones that the lexicon lacks"):
        load_language(tmp_path / "model")


def test_words_that_inflect_are_told_from_names():
    listed = ["smith", "smith's", "email", "emailed", "tidy", "tidied", "blog", "blogging", "nguyen"]
    assert inflecting_words(listed) == ["blog", "blogging", "email", "emailed", "tidied", "tidy"]


@pytest.mark.slow
def test_english_words_that_were_held_out():
    pytest.importorskip("pocketsphinx")
    path, notice = cmudict()
    assert "Carnegie Mellon University" in notice
    entries = dict(Lexicon.read(path).items())
    held_out = {word: entries.pop(word) for word in random.Random(0).sample(list(entries), 2000)}
    model = g2p.train(entries)
    assert sum(model(word) not in variants for word, variants in held_out.items()) < 0.3 * len(held_out)
    assert sum(array.nbytes for array in model.graphones.tables) < 5e6
