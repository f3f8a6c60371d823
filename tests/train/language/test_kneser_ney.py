import math
import random
from collections import Counter
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

from tests.sentence_costs import word_costs
from thinvoice_server.language.ngram import NGram, advance
from thinvoice_train.cli.lm import lm
from thinvoice_train.language.kneser_ney import estimate


def zipf_text(sentences, seed=0):
    """Each word depends on the one before."""
    rng, text = random.Random(seed), []
    for _ in range(sentences):
        steps = [int(rng.paretovariate(0.7)) for _ in range(rng.randint(1, 8))]
        text.append(
            [f"w{(step + 7 * (before % 5)) % 300}" for before, step in zip([0, *steps], steps, strict=False)]
        )
    return text


def textbook(text, order):
    """P(last word | the others), straight from Chen and Goodman's equations."""
    padded = [("<s>", *sentence, "</s>") for sentence in text]
    seen = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del seen["<s>",]
    preceded = Counter(gram[1:] for gram in seen)
    counts = {gram: seen[gram] if len(gram) == order or gram[0] == "<s>" else preceded[gram] for gram in seen}

    @cache
    def discount(length, count):
        n = Counter(c for gram, c in counts.items() if len(gram) == length)
        k = min(count, 3)
        return k and k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]

    def probability(gram):
        if not gram:
            return 1 / (1 + sum(len(other) == 1 for other in counts))
        rivals = [c for other, c in counts.items() if other[:-1] == gram[:-1]]
        if not rivals:
            return probability(gram[1:])
        count, freed = counts.get(gram, 0), sum(discount(len(gram), c) for c in rivals)
        return (count - discount(len(gram), count) + freed * probability(gram[1:])) / sum(rivals)

    return probability


def test_probabilities_are_the_textbook_ones():
    text = zipf_text(400)
    model, probability = NGram.from_orders(*estimate(text, 3)), textbook(text, 3)
    for sentence in [*text[:5], *zipf_text(10, seed=1), ["never", "seen"]]:
        padded = ("<s>", *sentence, "</s>")
        expected = [probability(padded[max(0, stop - 3) : stop]) for stop in range(2, len(padded) + 1)]
        assert word_costs(model, sentence) == pytest.approx(-np.log(expected), abs=1e-4)


@pytest.mark.parametrize("max_ngrams", [None, 0, 40])
@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize(
    "text", [[["yes"]], [["go", "on"], []] * 50, zipf_text(25)], ids=["one", "same", "mixed"]
)
def test_every_state_sums_to_one(text, order, max_ngrams):
    model = NGram.from_orders(*estimate(text, order, max_ngrams, unseen=["extra", "yes"]))
    assert "extra" in model.words and len(set(model.words)) == len(model.words)
    if max_ngrams is not None:
        assert len(model.tables.word) - len(model.words) <= max_ngrams
    for state in range(len(model.tables.backoff_state)):
        total = sum(math.exp(-advance(model.tables, state, word)[0]) for word in range(len(model.words)))
        assert total == pytest.approx(1, abs=1e-5)


def test_pruning_keeps_most_of_what_the_n_grams_gain():
    text, held_out = zipf_text(3000), zipf_text(300, seed=1)
    models = [NGram.from_orders(*estimate(text, 3, size)) for size in (0, 500, None)]
    unigram, pruned, whole = (sum(sum(word_costs(model, s)) for s in held_out) for model in models)
    assert len(models[2].tables.word) > 5000
    assert unigram - pruned > 0.8 * (unigram - whole) > 0


@pytest.mark.parametrize("name", ["model.arpa", "new folder/model.arpa.gz"])
def test_the_command_writes_the_estimated_model(tmp_path, name):
    (tmp_path / "a.txt").write_bytes("\ufeffGo left!\r\n\r\nGo\tright.\r\n".encode())
    (tmp_path / "b.txt").write_text("Café, left", encoding="utf-8")
    result = CliRunner().invoke(lm, [f"{tmp_path}/a.txt", f"{tmp_path}/b.txt", "--out", f"{tmp_path}/{name}"])
    assert (result.exit_code, result.stdout) == (0, "")
    expected = NGram.from_orders(*estimate([["go", "left"], ["go", "right"], ["café", "left"]], 3))
    sentence = ["café", "go", "left"]
    assert word_costs(NGram.read_arpa(tmp_path / name), sentence) == pytest.approx(
        word_costs(expected, sentence), abs=1e-4
    )


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("go", ["old.arpa"], "add --force"),
        ("go", ["text.txt", "--force"], "not to be replaced"),
        ("go", ["old.arpa", "--force", "--model", "en"], "not to be replaced"),
        ("go", ["new.arpa", "old.arpa"], "already a language model"),
        ("...", ["old.arpa", "--force"], "no words"),
        ("go", ["old.arpa/inside"], "cannot write"),
    ],
)
def test_a_failed_command_changes_no_file(tmp_path, monkeypatch, text, arguments, message):
    monkeypatch.chdir(tmp_path)
    files = {"text.txt": text, "old.arpa": "mine"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert message in str(CliRunner().invoke(lm, ["text.txt", "--out", *arguments]).exception)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
