"""Gates keep the search of a large grammar among the words that may come next.

Such a grammar's words share one prefix tree, and the grammar has its say only at their labels. Thousands of
paths that can each go on with one word would all try the whole tree, and crowd the right one out of the beam.
So each beginning of a word, up to `DEPTH` units, is a *gate*: a silent word that the grammar allows just where
it allows a word that begins so.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from scipy.sparse import csr_array

from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.search.unit_graph import JUNCTION, UnitGraph, Units

DEPTH = 3


class Gates:
    """A beginning's *code* has its units for digits. None is zero, since no word holds silence."""

    def __init__(self, pronunciations: Sequence[Sequence[Units]], units: int) -> None:
        self._base = units
        self._words, codes = np.transpose([
            (word, code)
            for word, variants in enumerate(pronunciations)
            for variant in variants
            for code in accumulate(variant[:DEPTH], lambda code, unit: code * units + unit)
        ])  # fmt: skip
        self._codes, self._gates = np.unique(codes, return_inverse=True)

    def __len__(self) -> int:
        return len(self._codes)

    def added_to(self, graph: WordGraph) -> WordGraph:
        """The gates follow its words, as markers. Passing one is free, and leads back to the same state."""
        says = csr_array((np.ones(len(graph.word), bool), (graph.source, graph.word)))
        begins = csr_array((np.ones(len(self._words), bool), (self._words, self._gates)))
        state, gate = (says @ begins).nonzero()
        old = graph.source, graph.target, graph.word, graph.cost
        new = state, state, len(graph.words) + gate, np.zeros(len(state))
        order = np.argsort(np.concatenate((graph.source, state)), kind="stable")
        arcs: list[np.ndarray] = [
            np.concatenate(both, dtype=both[0].dtype)[order] for both in zip(old, new, strict=True)
        ]
        source, target, word, cost = arcs
        words = *graph.words, *(f"<{code}>" for code in self._codes)
        return WordGraph(words, source, target, word, cost, graph.final)

    def of_nodes(self, graph: UnitGraph) -> np.ndarray:
        """(nodes,): the gate that each stands behind, or -1."""
        unit, (source, target) = graph.nodes[:, 1], graph.arcs.T
        code = np.where(unit == JUNCTION, 0, -1)
        for _ in range(DEPTH):
            onward = (code[source] >= 0) & (unit[target] >= 0)
            code[target[onward]] = code[source[onward]] * self._base + unit[target[onward]]
        return np.where(code > 0, np.searchsorted(self._codes, code), -1)
