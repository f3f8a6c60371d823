"""Interpolated, modified Kneser-Ney estimation (Chen and Goodman), written as a back-off model.

    P(w | h) = (a(hw) - D(a(hw))) / Σ a(h·)  +  γ(h) P(w | h without its first word)

The adjusted count a is the number of different words seen before an n-gram, or its plain count where nothing
can stand before it. γ(h) is the share that the discounts D, and any pruned n-grams, set free.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thinvoice_server.language.arpa import BEGIN, END, NEVER, UNKNOWN, Order
from thinvoice_shared.errors import InputError

_BEGIN, _END = 1, 2
_DEFAULT_DISCOUNTS = np.array([0, 0.5, 1, 1.5])
"""For counts of 0, 1, 2 and more, where a text is too small or too regular to estimate them."""


@dataclass
class _Level:
    """The distinct n-grams of one length. `prefix` and `suffix` index those that are one word shorter."""

    prefix: NDArray[np.int64]
    word: NDArray[np.int64]
    suffix: NDArray[np.int64]
    count: NDArray[np.int64]
    kept: NDArray[np.bool_]


class _Estimate(NamedTuple):
    probability: NDArray[np.float64]
    own_share: NDArray[np.float64]
    """The first of the formula's two terms."""
    gamma: NDArray[np.floating]
    """For each history."""


def estimate(
    sentences: Iterable[Sequence[str]], order: int, max_ngrams: int | None = None, unseen: Iterable[str] = ()
) -> tuple[list[str], list[Order]]:
    """The words and the n-grams of a model.

    `max_ngrams` bounds the n-grams above unigrams, keeping those that help most. The `unseen` words join the
    vocabulary at the probability of <unk>.
    """
    ids = {UNKNOWN: 0, BEGIN: _BEGIN, END: _END}
    text = array("i")
    for sentence in filter(None, sentences):
        text.extend([_BEGIN, *(ids.setdefault(word, len(ids)) for word in sentence), _END])
    if not text:
        raise InputError("the text holds no words to estimate a language model from")
    words = list(dict.fromkeys([*ids, *unseen]))
    levels = _count(np.frombuffer(text, np.int32), len(words), order)
    estimates = _interpolate(levels)
    if max_ngrams is not None and max_ngrams < sum(len(level.word) for level in levels[1:]):
        _prune(levels, estimates, max_ngrams)
        estimates = _interpolate(levels)
    return words, _orders(levels, estimates)


def _count(text: NDArray[np.int32], size: int, order: int) -> list[_Level]:
    counts = np.bincount(text, minlength=size)
    counts[_BEGIN] = 0  # it is never predicted
    empty = np.zeros(size, np.int64)
    levels = [_Level(empty, np.arange(size), empty, counts, np.ones(size, bool))]
    ending_at = text.astype(np.int64)  # the n-gram that ends at each position, or -1
    for _ in range(1, order):
        ends = 1 + np.flatnonzero((ending_at[:-1] >= 0) & (text[1:] != _BEGIN))
        if not len(ends):
            break
        keys, grams, counts = np.unique(
            ending_at[ends - 1] * size + text[ends], return_inverse=True, return_counts=True
        )
        suffix = np.empty_like(keys)
        suffix[grams] = ending_at[ends]
        levels.append(_Level(keys // size, keys % size, suffix, counts, np.ones(len(keys), bool)))
        ending_at.fill(-1)
        ending_at[ends] = grams
    return levels


def _discounts(adjusted: NDArray[np.int64]) -> NDArray[np.float64]:
    n = np.bincount(np.minimum(adjusted, 5), minlength=6)
    if not n[1:5].all():
        return _DEFAULT_DISCOUNTS
    k = np.arange(1, 4)
    discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.append(0, discounts) if (discounts > 0).all() else _DEFAULT_DISCOUNTS


def _interpolate(levels: list[_Level]) -> list[_Estimate]:
    lower = np.array([1 / (len(levels[0].word) - 1)])  # uniform over every word but <s>
    estimates = []
    for level, longer in zip_longest(levels, levels[1:]):
        preceded = np.bincount(longer.suffix, minlength=len(level.word)) if longer else 0
        adjusted = np.where(preceded, preceded, level.count)
        discount = _discounts(adjusted)
        total = np.bincount(level.prefix, adjusted, len(lower))
        own_share = level.kept * (adjusted - discount[np.minimum(adjusted, 3)]) / total[level.prefix]
        gamma = 1.0 - np.bincount(level.prefix, own_share, len(lower))
        lower = own_share + gamma[level.prefix] * lower[level.suffix]
        estimates.append(_Estimate(lower, own_share, gamma))
    return estimates


def _prune(levels: list[_Level], estimates: list[_Estimate], max_ngrams: int) -> None:
    """Keeps the n-grams whose loss would cost most likelihood, with their prefixes and suffixes."""
    worth = []
    for level, (probability, own_share, _) in zip(levels[1:], estimates[1:], strict=True):
        expected = level.count - 0.8  # in as much new text, roughly
        worth.append(expected * np.log(probability / (probability - own_share)))
    for shorter, longer, level in zip(worth[-2::-1], worth[:0:-1], levels[:1:-1], strict=True):
        np.maximum.at(shorter, level.prefix, longer)
        np.maximum.at(shorter, level.suffix, longer)
    # A stable sort puts the shorter of two equals first, so the cut never separates an n-gram from its parts.
    kept = np.zeros(sum(map(len, worth)), bool)
    kept[np.argsort(-np.concatenate(worth), kind="stable")[:max_ngrams]] = True
    for level in levels[1:]:
        level.kept, kept = np.split(kept, [len(level.word)])


def _orders(levels: list[_Level], estimates: list[_Estimate]) -> list[Order]:
    orders = []
    grams = np.zeros((1, 0), np.int32)
    for n, level in enumerate(levels):
        if not level.kept.any():
            break
        grams = np.column_stack([grams[level.prefix], level.word.astype(np.int32)])
        gamma = estimates[n + 1].gamma if n + 1 < len(levels) else np.ones(len(grams))
        cost = -np.log(estimates[n].probability)
        orders.append(Order(grams[level.kept], cost[level.kept], -np.log(gamma[level.kept])))
    orders[0].cost[_BEGIN] = NEVER
    return orders
