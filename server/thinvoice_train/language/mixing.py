"""One back-off model from two: P(w | h) = ½ P₁(w | h) + ½ P₂(w | h) for each n-gram that either lists.

The back-off weights are then set so that each history sums to one. An n-gram's *worth*, by which the mixture is
pruned, is P(h, w) times the distance in ln P(w | h) from what backing off would give (Seymore and Rosenfeld).
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from thinvoice_server.language.arpa import BEGIN, END, NEVER, Order
from thinvoice_server.language.ngram import NGram, Tables, advance

Listed = tuple[Sequence[str], Sequence[Order]]
"""A model's words and its n-grams."""


def mix(first: Listed, second: Listed, most_of_an_order: int) -> tuple[list[str], list[Order]]:
    words = list(dict.fromkeys([*first[0], *second[0]]))
    ids = {word: index for index, word in enumerate(words)}
    models = [NGram.from_orders(*each) for each in (first, second)]
    own_ids = [np.array([model.ids.get(word, -1) for word in words], np.int32) for model in models]

    def mixed(grams: np.ndarray) -> np.ndarray:
        both = zip(models, own_ids, strict=True)
        return np.mean([_probabilities(model.tables, own[grams]) for model, own in both], axis=0)

    grams = np.arange(len(words), dtype=np.int32)[:, None]
    joint = mixed(grams)
    orders = [Order(grams, np.minimum(-np.log(joint + 1e-300), NEVER), np.zeros(len(words)))]
    joint[ids[BEGIN]] = joint[ids[END]]
    for n in range(1, max(len(first[1]), len(second[1]))):
        listed = [
            np.array([ids[word] for word in own])[each[n].grams]
            for own, each in (first, second)
            if n < len(each)
        ]
        grams, history = _extensions(orders, np.concatenate(listed), len(words))
        probability, lower = (
            mixed(grams),
            _probabilities(NGram.from_orders(words, orders).tables, grams[:, 1:]),
        )
        backed_off = _backoff(history, probability, lower, len(joint))[history] * lower
        joint = joint[history] * probability
        worth = joint * np.abs(np.log(probability + 1e-300) - np.log(backed_off + 1e-300))
        kept = np.sort(np.argsort(-worth, kind="stable")[:most_of_an_order])
        backoff = _backoff(history[kept], probability[kept], lower[kept], len(orders[-1].cost))
        orders[-1] = orders[-1]._replace(backoff=-np.log(backoff))
        orders.append(
            Order(grams[kept], np.minimum(-np.log(probability[kept] + 1e-300), NEVER), np.zeros(len(kept)))
        )
        joint = joint[kept]
    return words, orders


def _extensions(orders: Sequence[Order], grams: np.ndarray, words: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `grams` whose history is in the last order, sorted, and that history's row."""
    rows, known = grams[:, 0].astype(np.int64), np.ones(len(grams), bool)
    for n in range(1, len(orders)):
        keys = _keys(orders[: n + 1], words)
        wanted = rows * words + grams[:, n]
        rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        known &= keys[rows] == wanted
    history, word = np.divmod(np.unique((rows * words + grams[:, -1])[known]), words)
    return np.column_stack((orders[-1].grams[history], word)).astype(np.int32), history


def _keys(orders: Sequence[Order], words: int) -> np.ndarray:
    """Of the last order's n-grams: the row of the history times `words`, plus the word. They rise."""
    grams = orders[-1].grams
    return _extensions(orders[:-1], grams, words)[1] * words + grams[:, -1]


def _backoff(history: np.ndarray, probability: np.ndarray, lower: np.ndarray, histories: int) -> np.ndarray:
    left, left_below = (
        np.maximum(1 - np.bincount(history, each, histories), 1e-6) for each in (probability, lower)
    )
    return left / left_below


@njit(cache=True)
def _probabilities(tables: Tables, grams: np.ndarray) -> np.ndarray:
    """Of each row's last word. A word that the model lacks is -1: it has none, and empties the history."""
    probabilities = np.zeros(len(grams))
    for row in range(len(grams)):
        cost, state = np.float32(0), np.int32(0)
        for word in grams[row]:
            cost, state = advance(tables, state, word) if word >= 0 else (np.float32(np.inf), np.int32(0))
        probabilities[row] = np.exp(-np.float64(cost))
    return probabilities
