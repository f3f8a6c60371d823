"""Times grammars, pronunciation and n-grams, and measures G2P error and perplexity.

    THINVOICE_DATA=... python -m tests.bench.language

Times are CPU time on one core.
"""

import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from numba import njit

from tests.sentence_costs import word_costs
from thinvoice_server.language.arpa import write_arpa
from thinvoice_server.language.grammar import parse
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram, advance
from thinvoice_server.language.store import load_language
from thinvoice_server.language.text import read_lines, read_sentences, words
from thinvoice_server.model import Model, folder_of
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.request import Grammar
from thinvoice_train.evaluation.scoring import word_edits
from thinvoice_train.language import g2p
from thinvoice_train.language.build import build_language, cmudict
from thinvoice_train.language.kneser_ney import estimate


def timed(label, function, *arguments, count=1):
    start = time.process_time()
    result = function(*arguments)
    print(f"{label:50} {(time.process_time() - start) / count * 1e3:10.2f} ms")
    return result


def grammars(corpora, vocabulary):
    orders = Grammar((corpora / "orders-test/orders.jsgf").read_text())
    order = words("can i get a twelve ounce dark roast iced coffee with a bit of soy milk and sugar")
    timed("tag an order", timed("compile orders.jsgf", parse, orders).tags, order)
    model = Model.load()
    compile_language(model, Grammar("warm", "phrases"))
    timed("  to a decoding graph", compile_language, model, orders)
    rng = random.Random(0)
    for size in 10_000, 100_000:
        phrases = [" ".join(rng.choices(vocabulary, k=rng.randint(2, 6))) for _ in range(size)]
        timed(
            f"compile {size:,} phrases of 2 to 6 words",
            parse,
            listed := Grammar("\n".join(phrases), "phrases"),
        )
        timed("  to a decoding graph", compile_language, model, listed)
        tagged = Grammar(f"public <play> = play ({' | '.join(phrases)}) {{title}} [please];")
        parsed = timed("  as tagged JSGF alternatives", parse, tagged)
        timed("  tag one of them", parsed.tags, ["play", *phrases[-1].split()])


def spelling(entries, vocabulary):
    held_out = {word: entries.pop(word) for word in random.Random(1).sample(vocabulary, 6000)}
    model = timed("train G2P", g2p.train, entries)
    model("warm")
    guesses = timed("G2P, a word", lambda: list(map(model, held_out)), count=len(held_out))
    errors, lengths = np.transpose(
        [
            min((len(word_edits(phones, guess)), len(phones)) for phones in variants)
            for guess, variants in zip(guesses, held_out.values(), strict=True)
        ]
    )
    print(f"held-out words: {np.mean(errors > 0):.1%} wrong, {errors.sum() / lengths.sum():.1%} of phones")


@njit
def walk(tables, states, ids):
    total = 0.0
    for i in range(len(ids)):
        total += advance(tables, states[i], ids[i])[0]
    return total


def dictation(corpora, scratch):
    texts = [corpora / "read-text.txt.gz"]
    _, books = timed("build the English lexicon, G2P and n-gram", build_language, scratch, None, texts)
    _, model = timed("load the bundled ones", load_language, folder_of("en"))

    sentences = list(read_sentences(texts))
    seen = {word for sentence in sentences for word in sentence} | {"</s>"}
    dev = [words(line)[1:] for _, line in read_lines(corpora / "read-dev/text")]
    spoken = [word for sentence in dev for word in sentence]
    for name, known in ("the text", seen), ("the model", model.ids):
        print(f"read-dev words outside {name}: {np.mean([word not in known for word in spoken]):.2%}")
    costs = [
        c
        for s in dev
        for c, word in zip(word_costs(model, s), [*s, "</s>"], strict=True)
        if word in books.ids
    ]
    print(f"read-dev perplexity over the words that the books have or inflect: {np.exp(np.mean(costs)):.0f}")

    ids = np.array([model.ids.get(word, 0) for word in spoken])
    states = [model.start]
    for word in ids[:-1]:
        states.append(advance(model.tables, states[-1], word)[1])
    rng = np.random.default_rng(0)
    pairs = rng.choice(states, 10**6), rng.choice(ids, 10**6)
    walk(model.tables, *pairs)
    timed("a million look-ups, read-dev's states and words", walk, model.tables, *pairs)

    timed("estimate and write a whole trigram", lambda: write_arpa(scratch / "lm", *estimate(sentences, 3)))
    whole = timed("read it", NGram.read_arpa, scratch / "lm")
    print(f"{len(whole.tables.word):,} n-grams")


def main():
    corpora = Path(os.environ["THINVOICE_DATA"], "corpora")
    entries = dict(timed("read CMUdict", Lexicon.read, cmudict()[0]).items())
    vocabulary = [word for word in entries if word.replace("'", "").isalpha()]
    grammars(corpora, vocabulary)
    spelling(entries, vocabulary)
    with tempfile.TemporaryDirectory() as scratch:
        dictation(corpora, Path(scratch))


if __name__ == "__main__":
    main()
