"""Makes a model's language files from a lexicon and text."""

import importlib.metadata
from collections.abc import Container, Iterable, Sequence
from itertools import chain, filterfalse
from pathlib import Path

from thinvoice_server.language.arpa import UNKNOWN, read_arpa
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.ngram import NGram
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.store import save_language
from thinvoice_server.language.text import is_marker, read_sentences
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_train.corpora import Problem, Report, ignore
from thinvoice_train.language import g2p
from thinvoice_train.language.kneser_ney import estimate
from thinvoice_train.language.mixing import Listed, mix

NOTICE_FILE = "lexicon-licence.txt"

_ORDER = 3
_MAX_NGRAMS = 850_000
"""About 14 MB. A mixture may have this many of each order."""


def build_language(
    out_dir: Path,
    lexicon_path: Path | None = None,
    text_paths: Sequence[Path] = (),
    *,
    arpa_path: Path | None = None,
    report: Report = ignore,
) -> tuple[Pronouncer, NGram | None]:
    """Writes, and returns, what `store.load_language` reads.

    The lexicon is CMUdict unless one is given. The n-gram model is estimated from the texts, or read from the
    ARPA file, or is an even mixture of the two; with neither there is none.
    """
    source, notice = (lexicon_path, "") if lexicon_path else cmudict()
    lexicon = Lexicon.read(source)
    pronouncer = Pronouncer(lexicon, g2p.train(lexicon))
    unseen = inflecting_words(lexicon) if text_paths and not lexicon_path else []
    given = [read_speakable(pronouncer, arpa_path, report)] if arpa_path else []
    if text_paths:
        most = None if arpa_path else _MAX_NGRAMS
        given.insert(0, estimate_speakable(pronouncer, text_paths, _ORDER, most, report, unseen))
    if len(given) == 2:
        given = [mix(given[0], given[1], _MAX_NGRAMS)]
    ngram = NGram.from_orders(*given[0]) if given else None
    if ngram:
        pronouncer = with_vocabulary(pronouncer, ngram)
    save_language(out_dir, pronouncer, ngram)
    if notice:
        (out_dir / NOTICE_FILE).write_text(notice, encoding="utf-8")
    return pronouncer, ngram


def unsayable(words: Iterable[str], pronouncer: Pronouncer) -> dict[str, str]:
    """Those that have no pronunciation, listed or worked out, each with the cause."""
    causes = {}
    for word in words:
        try:
            pronouncer(word)
        except ThinvoiceError as error:
            causes[word] = str(error)
    return causes


def estimate_speakable(
    pronouncer: Pronouncer, texts: Sequence[Path], order: int, max_ngrams: int | None, report: Report,
    unseen: Iterable[str] = (),
) -> Listed:  # fmt: skip
    """A model of the texts, in which words that cannot be pronounced count as <unk>."""
    sentences = list(read_sentences(texts))
    left_out = _left_out(set(chain.from_iterable(sentences)), pronouncer, "the text", report)
    speakable = ([UNKNOWN if word in left_out else word for word in sentence] for sentence in sentences)
    return estimate(speakable, order, max_ngrams, unseen)


def read_speakable(pronouncer: Pronouncer, arpa: Path, report: Report) -> Listed:
    """An ARPA model in which words that cannot be pronounced, such as punctuation marks, are called <unk>."""
    words, orders = read_arpa(arpa)
    left_out = _left_out(filterfalse(is_marker, words), pronouncer, str(arpa), report)
    return [UNKNOWN if word in left_out else word for word in words], orders


def _left_out(words: Iterable[str], pronouncer: Pronouncer, source: str, report: Report) -> Container[str]:
    if causes := unsayable(words, pronouncer):
        report(
            Problem(
                source, f"left out {len(causes):,} words that the model cannot say: {sorted(causes)[:10]}"
            )
        )
    return causes


def with_vocabulary(pronouncer: Pronouncer, ngram: NGram) -> Pronouncer:
    """With the n-gram's words in its lexicon, so that a server never waits for G2P to say them."""
    if not ngram.spoken:
        raise InputError("the language model has no word that can be pronounced")
    added = {word: pronouncer(word) for word in ngram.spoken.values()}
    return Pronouncer(Lexicon({**pronouncer.lexicon, **added}), pronouncer.g2p)


def cmudict() -> tuple[Path, str]:
    """The path of the pocketsphinx package's copy of CMUdict, and the notice that must go with it."""
    try:
        package = importlib.metadata.distribution("pocketsphinx")
    except importlib.metadata.PackageNotFoundError:
        raise InputError("give a lexicon, or get the English one with: pip install pocketsphinx") from None
    licence = (package.read_text("licenses/LICENSE") or "").partition("WebRTC")[0].strip()
    notice = (
        f"The lexicon derives from the CMU Pronouncing Dictionary, as PocketSphinx {package.version}\n"
        f"distributes it under this licence.\n\n{licence}\n"
    )
    return Path(str(package.locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict"))), notice


def inflecting_words(vocabulary: Iterable[str]) -> list[str]:
    """The English words that are listed along with a regular inflection, and those inflections.

    Most of CMUdict is surnames. This picks out its everyday words, such as "website" and "emailed", which
    dictation should know even where its text lacks them.
    """
    listed = set(vocabulary)
    found: set[str] = set()
    for word in listed:
        if len(word) < 3 or not word.isalpha():
            continue
        bare, doubled = word.removesuffix("e"), word + word[-1]
        stem = word[:-1] + "i" if word.endswith("y") else word
        forms = {word + "s", stem + "es", stem + "ly", stem + "ness", stem + "ed"}
        forms |= {base + ending for base in (bare, doubled) for ending in ("ed", "ing")}
        if forms := forms & listed:
            found |= {word, *forms}
    return sorted(found)
