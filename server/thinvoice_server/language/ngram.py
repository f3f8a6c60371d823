"""Back-off n-gram models of any order, as automata that a kernel can walk.

A state is a history. State 0 is the empty one, state 1 + w is the word w alone, and longer histories follow,
shortest first. A longer history is a state only if it predicts something that its suffix would not.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from thinvoice_server.language.arpa import BEGIN, END, Order, read_arpa
from thinvoice_server.language.storage import load_vectors, pack_lines, save_vectors, unpack_lines
from thinvoice_server.language.text import is_marker
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.tensors import frozen
from thinvoice_shared.errors import InputError, ModelError


class Tables(NamedTuple):
    """Costs are nats. State 0 has an arc for every word, so its arc for word w is arc w."""

    first_arc: NDArray[np.int32]
    """(states + 1,) state s owns the arcs from first_arc[s] up to first_arc[s + 1], sorted by word."""
    backoff_cost: NDArray[np.float32]
    backoff_state: NDArray[np.int32]
    """(states,) the longest proper suffix that is a state; it always has a smaller number."""
    word: NDArray[np.int32]
    """(arcs,)"""
    cost: NDArray[np.float32]
    target: NDArray[np.int32]


_IMPOSSIBLE = 1e10
LAYOUT = {"words": np.uint8} | {name: np.float32 if "cost" in name else np.int32 for name in Tables._fields}


@njit(cache=True, nogil=True)
def advance(tables: Tables, state: int, word: int) -> tuple[np.float32, np.int32]:
    """-ln P(word | state), and the state after the word."""
    cost = np.float32(0)
    arc = np.int64(word)
    history = np.uint32(state)  # unsigned, so that indexing skips the test for a negative index
    while history:
        low = np.uint32(tables.first_arc[history])
        size = np.uint32(tables.first_arc[history + 1] - low)
        while size > 1:
            half = np.uint32(size >> 1)
            middle = np.uint32(low + half)
            low = middle if tables.word[middle] <= word else low
            size = np.uint32(size - half)
        if size and tables.word[low] == word:
            arc = np.int64(low)
            break
        cost += tables.backoff_cost[history]
        history = np.uint32(tables.backoff_state[history])
    return cost + tables.cost[arc], tables.target[arc]


class NGram:
    """A model's words and tables. The words include the markers <s> and </s>, and often <unk>."""

    def __init__(self, words: Sequence[str], tables: Tables) -> None:
        self.words = tuple(words)
        self.tables = Tables(*map(frozen, tables))
        self.start = 1 + self.words.index(BEGIN)
        """The state before a sentence."""
        self.end = self.words.index(END)
        """The word that ends one."""

    def __reduce__(self) -> tuple[type[Self], tuple[Sequence[str], Tables]]:
        return type(self), (self.words, self.tables)

    @property
    def unigram_costs(self) -> NDArray[np.float32]:
        return self.tables.cost[: len(self.words)]

    @cached_property
    def spoken(self) -> dict[int, str]:
        """The words other than markers such as <s>, <unk> and [noise], by id."""
        return {i: word for i, word in enumerate(self.words) if not is_marker(word)}

    @cached_property
    def ids(self) -> dict[str, int]:
        """Where a model tells "May" from "may", `words` has "may" twice, and this gives the likelier."""
        return {self.words[i]: i for i in np.argsort(-self.unigram_costs).tolist()}

    @classmethod
    def read_arpa(cls, path: str | Path) -> Self:
        words, orders = read_arpa(Path(path))
        try:
            return cls.from_orders(words, orders)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def from_orders(cls, words: Sequence[str], orders: Sequence[Order]) -> Self:
        return cls(words, _build_tables(words, orders))

    @classmethod
    def allowing(cls, graph: WordGraph) -> Self:
        """The sentences of a deterministic graph, whose state s is history s + 1. Any other word is impossible."""
        words = BEGIN, END, *graph.words
        ends = np.flatnonzero(np.isfinite(graph.final))
        nowhere = np.zeros(len(words), np.int32)
        source = np.concatenate((nowhere, ends + 1, graph.source + 1))
        word = np.concatenate((np.arange(len(words)), np.full(len(ends), words.index(END)), graph.word + 2))
        cost = np.concatenate((nowhere, graph.final[ends], graph.cost))
        target = np.concatenate((nowhere, 0 * ends, graph.target + 1))
        order, states = np.lexsort((word, source)), len(graph.final) + 1
        tables = Tables(
            first_arc=np.searchsorted(source[order], np.arange(states + 1)).astype(np.int32),
            backoff_cost=np.full(states, _IMPOSSIBLE, np.float32),
            backoff_state=np.zeros(states, np.int32),
            word=word[order].astype(np.int32),
            cost=cost[order].astype(np.float32),
            target=target[order].astype(np.int32),
        )
        return cls(words, tables)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        stored = load_vectors(Path(path), LAYOUT)
        words = unpack_lines(stored.pop("words"), Path(path))
        tables = Tables(**stored)
        if BEGIN not in words or END not in words or not _is_sound(tables, len(words)):
            raise ModelError(f"{path} is damaged: its n-gram tables do not fit together")
        return cls(words, tables)

    def save(self, path: str | Path) -> None:
        save_vectors(Path(path), {"words": pack_lines(self.words), **self.tables._asdict()})


def _is_sound(tables: Tables, words: int) -> bool:
    """Whether `advance` ends, and stays inside the arrays, from every state and for every word."""
    first_arc, backoff_cost, backoff_state, word, cost, target = tables
    states, arcs = len(backoff_state), len(word)
    return bool(
        words < states == len(backoff_cost) == len(first_arc) - 1
        and arcs == len(cost) == len(target) == first_arc[-1]
        and first_arc[:2].tolist() == [0, words]
        and (first_arc[1:] >= first_arc[:-1]).all()
        and (backoff_state.view(np.uint32)[1:] < np.arange(1, states, dtype=np.uint32)).all()
        and word.view(np.uint32).max() < words
        and target.view(np.uint32).max() < states
        and np.isfinite(cost).all()
        and np.isfinite(backoff_cost).all()
    )


def _build_tables(words: Sequence[str], orders: Sequence[Order]) -> Tables:
    """Numbers all n-grams, shortest first, then keeps as states those that matter as histories.

    Node 0 is the empty n-gram. Node i + 1 extends node `parent[i]` by `word[i]`, which makes arc i, and
    `keys` holds these pairs as sorted integers.
    """
    size = len(words)
    keys = np.arange(size)
    cost, backoff, suffix = [orders[0].cost], [np.zeros(1), orders[0].backoff], np.zeros(size + 1, np.int64)

    def child(node: NDArray, word: NDArray) -> NDArray:
        """-1 where there is none."""
        wanted = node * size + word
        place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[place] == wanted, place + 1, -1)

    for order in orders[1:]:
        rank = np.lexsort(order.grams.T[::-1])
        grams = order.grams[rank]
        parent = np.zeros(len(grams), np.int64)
        for column in grams.T[:-1]:
            parent = child(parent, column)
        added = parent * size + grams[:, -1]
        repeated = np.diff(added, prepend=-1) == 0
        for faulty, fault in (parent < 0, "but not the words before its last"), (repeated, "twice"):
            if faulty.any():
                gram = " ".join(words[i] for i in grams[faulty.argmax()])
                raise InputError(f"the language model lists the n-gram {gram!r} {fault}")
        history = suffix[parent]
        longest = child(history, grams[:, -1])
        while (missing := longest < 0).any():  # pruning may have removed the suffix itself
            history[missing] = suffix[history[missing]]
            longest[missing] = child(history[missing], grams[missing, -1])
        keys, suffix = np.concatenate([keys, added]), np.concatenate([suffix, longest])
        cost.append(order.cost[rank])
        backoff.append(order.backoff[rank])

    backoff[-1] = np.zeros(len(backoff[-1]))  # the highest order is never a history
    backoff_cost = np.concatenate(backoff)
    parent, word = np.divmod(keys, size)
    is_state = backoff_cost != 0
    is_state[parent] = is_state[: size + 1] = True
    nearest = np.arange(len(suffix))
    for _ in orders:
        nearest = np.where(is_state[nearest], nearest, suffix[nearest])
    state = (np.cumsum(is_state) - 1)[nearest].astype(np.int32)
    return Tables(
        first_arc=np.append(np.searchsorted(parent, np.flatnonzero(is_state)), len(keys)).astype(np.int32),
        backoff_cost=backoff_cost[is_state].astype(np.float32),
        backoff_state=state[suffix[is_state]],
        word=word.astype(np.int32),
        cost=np.concatenate(cost).astype(np.float32),
        target=state[1:],
    )
