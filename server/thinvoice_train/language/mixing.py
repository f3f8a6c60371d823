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
    keys: list[np.ndarray] = []
    for n in range(1, max(len(first[1]), len(second[1]))):
        listed = [
            np.array([ids[word] for word in own])[each[n].grams]
            for own, each in (first, second)
            if n < len(each)
        ]
        candidates = _extensions(keys, np.concatenate(listed), len(words))
        history, word = np.divmod(candidates, len(words))
        grams = np.column_stack((orders[-1].grams[history], word)).astype(np.int32)
        probability = mixed(grams)
        lower = _probabilities(NGram.from_orders(words, orders).tables, grams[:, 1:])
        backed_off = _backoff(history, probability, lower, len(joint))[history] * lower
        joint = joint[history] * probability
        worth = joint * np.abs(np.log(probability + 1e-300) - np.log(backed_off + 1e-300))
        kept = np.sort(np.argsort(-worth, kind="stable")[:most_of_an_order])
        backoff = _backoff(history[kept], probability[kept], lower[kept], len(orders[-1].cost))
        orders[-1] = orders[-1]._replace(backoff=-np.log(backoff))
        orders.append(
            Order(grams[kept], np.minimum(-np.log(probability[kept] + 1e-300), NEVER), np.zeros(len(kept)))
        )
        keys.append(candidates[kept])
        joint = joint[kept]
    return words, orders


def _extensions(keys: Sequence[np.ndarray], grams: np.ndarray, words: int) -> np.ndarray:
    """The sorted keys of the distinct `grams` whose history was kept.

    An n-gram's *key* is its history's row times `words`, plus its last word. `keys` has those of the bigrams and up.
    """
    rows, known = grams[:, 0].astype(np.int64), np.ones(len(grams), bool)
    for listed, word in zip(keys, grams.T[1:-1], strict=True):
        wanted = rows * words + word
        rows = np.searchsorted(listed, wanted).clip(max=len(listed) - 1)
        known &= listed[rows] == wanted
    return np.unique((rows * words + grams[:, -1])[known])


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
