import gzip
import itertools
import math
import pickle
import random

import numpy as np
import pytest

from tests.corpora import data_path
from tests.sentence_costs import word_costs
from thinvoice_server.language.arpa import Order, write_arpa
from thinvoice_server.language.ngram import NGram, advance
from thinvoice_server.language.text import read_sentences
from thinvoice_server.tensors import load_tensors, save_tensors
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_train.language.kneser_ney import estimate

ARPA = """\
A preamble that mentions the mark \\data\\
\\1-grams:

\\data\\
ngram 1=5
ngram 2=2
ngram 3=1

\\1-grams:
-2 <UNK>
-99 <s> -0.5
-1 </s>
-0.5 GO -0.25
-0.75\tLEFT\t0

\\2-grams:
-0.2 GO LEFT
-0.1 <s> GO -0.125

\\3-grams:
-0.05 <s> GO LEFT

\\end\\
"""


def log10s(model, sentence):
    return [-cost / math.log(10) for cost in word_costs(model, sentence.split())]


def read(tmp_path, text):
    (tmp_path / "lm.arpa").write_text(text, encoding="utf-8", newline="")
    return NGram.read_arpa(tmp_path / "lm.arpa")


def test_a_worked_example(tmp_path):
    model = read(tmp_path, ARPA)
    assert list(model.spoken.values()) == ["go", "left"]
    assert log10s(model, "go left") == pytest.approx([-0.1, -0.05, -1])
    assert log10s(model, "go go left") == pytest.approx([-0.1, -0.125 - 0.25 - 0.5, -0.2, -1])
    assert log10s(model, "right") == pytest.approx([-0.5 - 2, -1])


def test_a_state_forgets_all_but_the_last_word_when_the_rest_cannot_matter(tmp_path):
    model = read(tmp_path, ARPA)
    go, left = model.ids["go"], model.ids["left"]
    after_go = advance(model.tables, model.start, go)[1]
    assert after_go == 1 + len(model.words) == len(model.tables.backoff_state) - 1
    assert advance(model.tables, after_go, left)[1] == 1 + left


def test_every_way_of_storing_a_model_keeps_its_scores(tmp_path):
    model = read(tmp_path, ARPA)
    model.save(tmp_path / "saved")
    (tmp_path / "lm.gz").write_bytes(gzip.compress(ARPA.encode()))
    for copy in (
        NGram.load(tmp_path / "saved"),
        NGram.read_arpa(tmp_path / "lm.gz"),
        read(tmp_path, "\ufeff" + ARPA[ARPA.index("\n\\data") + 1 :].replace("\n", " \r\n").lower()),
        pickle.loads(pickle.dumps(model)),
    ):
        assert log10s(copy, "go go left") == log10s(model, "go go left")
    assert len({signature[0] for signature in advance.signatures}) == 1  # one compilation serves them all


def test_words_that_differ_in_case_keep_their_own_n_grams(tmp_path):
    model = read(tmp_path, ARPA.replace("LEFT", "go"))
    assert list(model.spoken.values()) == ["go", "go"]
    assert model.ids["go"] == 3


@pytest.mark.parametrize("order", range(1, 7))
def test_back_off_is_exact_in_models_with_holes(order):
    """Random n-grams, many without their suffixes, against the recursive definition."""
    rng = random.Random(order)
    words = ["<s>", "</s>", "a", "b", "c"]
    levels = [[(word,) for word in range(5)]]
    for _ in range(1, order):
        levels.append([(*gram, word) for gram in levels[-1] for word in range(1, 5) if rng.random() < 0.6])
    cost = {gram: rng.random() for level in levels for gram in level}
    backoff = {gram: rng.choice([0, rng.uniform(-1, 1)]) for gram in cost}
    orders = [
        Order(np.array(level, np.int32), *(np.array([table[g] for g in level]) for table in (cost, backoff)))
        for level in levels
    ]
    model = NGram.from_orders(words, orders)

    def expected(gram):
        return cost[gram] if gram in cost else backoff.get(gram[:-1], 0) + expected(gram[1:])

    for sentence in itertools.product((2, 3, 4), repeat=6):
        ids = (0, *sentence, 1)
        wanted = [expected(ids[max(0, stop - order) : stop]) for stop in range(2, len(ids) + 1)]
        assert np.allclose(word_costs(model, [words[i] for i in sentence]), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n\\data\\", "", r"no \\data\\ line"),
        ("\\end\\", "", "cut short"),
        ("2=2", "2=3", "line 20: 3 2-grams were declared, 2 listed"),
        ("-0.2 GO LEFT", "-0.2 GO RIGHT", "line 17: 'RIGHT' is not among"),
        ("-0.2 GO LEFT", "-0,2 GO LEFT", "line 17: expected a log probability"),
        ("-0.2 GO LEFT", "nan GO LEFT", "line 17: expected a log probability"),
        ("-0.2 GO LEFT", "0.2 GO LEFT", "line 17: expected a log probability"),
        ("-0.2 GO LEFT", "-0.2 GO", "line 17: expected a log probability"),
        ("-0.2 GO LEFT", "-0.2 <s> GO", "'<s> go' twice"),
        ("<s> GO LEFT", "GO GO LEFT", "'go go left' but not the words before"),
        ("-2 <UNK>", "-2 GO", "line 13: 'GO' is listed twice"),
        ("-1 </s>", "-1 END", "must include <s> and </s>"),
    ],
)
def test_a_bad_arpa_file_is_named_with_its_fault(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"lm.arpa.*{message}"):
        read(tmp_path, ARPA.replace(old, new))


def test_an_empty_order_and_a_zero_probability_are_allowed(tmp_path):
    text = ARPA.replace("3=1", "3=0").replace("-0.05 <s> GO LEFT", "").replace("-99", "-inf")
    assert log10s(read(tmp_path, text), "go left") == pytest.approx([-0.1, -0.125 - 0.2, -1])


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("first_arc", 1, 2),
        ("first_arc", 3, 99),
        ("first_arc", -1, 99),
        ("backoff_state", 3, 3),
        ("backoff_state", 3, -1),
        ("word", -1, 5),
        ("target", 0, -1),
        ("target", 0, 7),
        ("cost", 0, math.nan),
        ("backoff_cost", 1, math.inf),
        ("words", 0, 255),
        ("words", 0, ord("\n")),
        ("format", 0, 2),
    ],
)
def test_a_damaged_file_never_reaches_the_kernel(tmp_path, name, index, value):
    read(tmp_path, ARPA).save(tmp_path / "saved")
    stored = {key: array.copy() for key, array in load_tensors(tmp_path / "saved").items()}
    stored[name][index] = value
    save_tensors(tmp_path / "saved", stored)
    with pytest.raises(ModelError, match="saved"):
        NGram.load(tmp_path / "saved")


def test_the_an4_model_loads():
    model = NGram.read_arpa(data_path("corpora/an4-train/an4.lm"))
    assert len(model.spoken) == 104
    assert log10s(model, "erase") == pytest.approx([-2.0253] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "max_ngrams"), [(2, None), (3, None), (5, 60_000)])
def test_scores_agree_with_kenlm(tmp_path, order, max_ngrams):
    kenlm = pytest.importorskip("kenlm")
    sentences = list(itertools.islice(read_sentences([data_path("corpora/read-text.txt.gz")]), 3000))
    path = tmp_path / "lm.arpa"
    write_arpa(path, *estimate(sentences[:2700], order, max_ngrams))
    ours, theirs = NGram.read_arpa(path), kenlm.Model(str(path))
    for sentence in map(" ".join, sentences[2400:]):
        assert np.allclose(log10s(ours, sentence), [s for s, *_ in theirs.full_scores(sentence)], atol=1e-4)
