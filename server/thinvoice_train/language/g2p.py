"""Trains a G2P model: EM shares each word's phones among its letters, then an n-gram learns the pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from thinvoice_server.language.g2p import G2P, letters
from thinvoice_server.language.lexicon import Pronunciation
from thinvoice_server.language.ngram import NGram
from thinvoice_shared.errors import InputError
from thinvoice_train.language.kneser_ney import estimate

_ITERATIONS = 8
_LONGEST_ENTRY = 40
"""In letters or phones. Longer entries are phrases, and their paths' probabilities could underflow."""

Entry = tuple[str, Pronunciation]


def train(lexicon: Mapping[str, Sequence[Pronunciation]], order: int = 7, max_ngrams: int = 260_000) -> G2P:
    """The default `max_ngrams` keeps the model under 5 MB."""
    entries = [(letters(word), phones) for word, variants in lexicon.items() for phones in variants]
    entries = [entry for entry in entries if all(0 < len(side) <= _LONGEST_ENTRY for side in entry)]
    if not entries:
        raise InputError("the lexicon has no words to learn spelling from")
    sentences = (graphones[::-1] for graphones in align(entries))
    return G2P(NGram.from_orders(*estimate(sentences, order, max_ngrams)))


def align(entries: Sequence[Entry]) -> Iterator[list[str]]:
    """Each entry as its likeliest graphones, such as ["a AE", "x K S", "e"].

    A letter takes up to two phones, or more in a script that needs it. The few entries that do not fit, such
    as abbreviations, are left out.
    """
    needed = [-(-len(phones) // len(word)) for word, phones in entries]
    span = max(2, int(np.quantile(needed, 0.98, method="higher")))
    names, lattices = _lattices([entry for entry, n in zip(entries, needed, strict=True) if n <= span], span)
    probability = np.full(len(names), 1 / len(names))
    for _ in range(_ITERATIONS):
        counts = np.full(len(names), 1e-3)  # so that no entry loses its last path
        for lattice in lattices:
            np.add.at(counts, lattice.ravel(), _posteriors(probability[lattice]).ravel())
        probability = counts / counts.sum()
    for lattice in lattices:
        yield from names[_viterbi(lattice, probability[lattice])].tolist()


def _lattices(entries: Sequence[Entry], span: int) -> tuple[NDArray, list[NDArray[np.int32]]]:
    """The graphones' names, and for each size of entry an array (letters, span + 1, phones + 1, entries).

    Element [i, k, j] is the graphone in which letter i takes k phones from phone j on. Those that would run
    past the last phone lie on no path.
    """
    by_size: dict[tuple[int, int], list[Entry]] = {}
    for word, phones in entries:
        by_size.setdefault((len(word), len(phones)), []).append((word, phones))
    chunks: dict[Pronunciation, int] = {}
    graphones: dict[int, int] = {}
    lattices = []
    for (_, length), group in by_size.items():
        letter = np.array([[ord(c) for c in word] for word, _ in group]).T
        cuts = [slice(j, j + k) for k in range(span + 1) for j in range(length + 1)]
        chunk = np.array(
            [[chunks.setdefault(phones[cut], len(chunks)) for _, phones in group] for cut in cuts]
        )
        keys, inverse = np.unique(letter[:, None] << 32 | chunk, return_inverse=True)
        ids = np.array([graphones.setdefault(key, len(graphones)) for key in keys.tolist()], np.int32)
        lattices.append(ids[inverse].reshape(len(letter), span + 1, length + 1, len(group)))
    said = list(chunks)
    return np.array(
        [" ".join([chr(key >> 32), *said[key & 0xFFFFFFFF]]) for key in graphones], object
    ), lattices


def _forward(arcs: NDArray[np.float64], combine: Callable = np.add) -> NDArray[np.float64]:
    """(letters + 1, phones + 1, entries) the probability that i letters have taken j phones."""
    length, spans, places, entries = arcs.shape
    alpha = np.zeros((length + 1, places, entries))
    alpha[0, 0] = 1
    for i in range(length):
        for k in range(min(spans, places)):
            combine(alpha[i + 1, k:], (alpha[i] * arcs[i, k])[: places - k], out=alpha[i + 1, k:])
    return alpha


def _posteriors(arcs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The probability that its entry uses each arc, by the forward-backward algorithm."""
    length, spans, places, _ = arcs.shape
    alpha = _forward(arcs)
    beta = np.zeros_like(alpha)
    beta[-1, -1] = 1 / np.maximum(alpha[-1, -1], 1e-300)
    posteriors = np.zeros_like(arcs)
    for i in reversed(range(length)):
        for k in range(min(spans, places)):
            onwards = arcs[i, k, : places - k] * beta[i + 1, k:]
            beta[i, : places - k] += onwards
            posteriors[i, k, : places - k] = alpha[i, : places - k] * onwards
    return posteriors


def _viterbi(lattice: NDArray[np.int32], arcs: NDArray[np.float64]) -> NDArray[np.int32]:
    """(entries, letters) the graphones on each entry's best path."""
    length, spans, places, entries = arcs.shape
    best = _forward(arcs, np.maximum)
    entry, span = np.arange(entries), np.arange(spans)[:, None]
    place = np.full(entries, places - 1)
    path = np.empty((entries, length), np.int32)
    for i in reversed(range(length)):
        before = np.maximum(place - span, 0)
        score = best[i, before, entry] * arcs[i, span, before, entry] * (span <= place)
        # "ll" may be L then nothing, or the reverse. Rounding makes that a tie, always broken one way.
        taken = (score / np.maximum(score.max(0), 1e-300)).astype(np.float32).argmax(0)
        place -= taken
        path[:, i] = lattice[i, taken, place, entry]
    return path
