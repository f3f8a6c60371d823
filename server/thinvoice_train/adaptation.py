"""Fits a model's BTBN tables to minutes of speech.

That is too little for most states, so they share their evidence. For a group of components, let n(x) count
how often a variable took level x, and let e(x) be the count that the tables expected, given the same
parents. Each of the group's tables for that variable becomes

    P'(x | parents) ∝ P(x | parents) (n(x) + τ) / (e(x) + τ).

The groups get finer, each correcting what the last left: all speech and all pauses, each unit, each
position in a unit. Last, each row of each table takes its own maximum a posteriori estimate. Without
evidence nothing moves.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.emissions import COST_PER_NAT
from thinvoice_server.model import Model
from thinvoice_shared.errors import InputError
from thinvoice_train.acoustics.btbn import Btbns, to_cost
from thinvoice_train.acoustics.forward_backward import expect
from thinvoice_train.acoustics.lessons import transcript_graph

PRIOR_WEIGHT = 20.0
"""τ: the model counts as this many observations."""


class Adaptation:
    """Accumulates Baum-Welch's counts under the model as it is."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.emissions, BtbnMixtures)
        self._model, self._mixtures = model, model.emissions
        self._family = Btbns(self._mixtures.quantiser, self._mixtures.order)
        self._counts = self._family.new_statistics(self._mixtures)

    def hear(self, words: Sequence[str], statics: np.ndarray) -> None:
        model, hmms = self._model, self._model.hmms
        graph = transcript_graph(
            words, {word: hmms.spell(word, model.pronouncer(word)) for word in words}, hmms
        )
        observations = model.network(statics)
        expectation = expect(graph, hmms, self._mixtures, observations, np.zeros((hmms.states, 3)))
        if expectation is None:
            raise InputError("the recording does not sound like its transcript")
        self._family.accumulate(self._mixtures, observations, expectation.occupation, self._counts)

    def adapted(self) -> Model:
        components, variables, entries = self._counts.shape
        shape = components, -1, self._mixtures.quantiser.levels
        groupings, tables = self._groupings(), self._mixtures.tables.copy()
        for variable in range(variables):
            costs = tables[:, variable, :entries]
            prior = np.exp(costs / -COST_PER_NAT).reshape(shape)
            adapted = adapt_tables(prior, self._counts[:, variable].reshape(shape), groupings)
            costs[:] = to_cost(adapted.clip(max=1), 255).reshape(costs.shape)
        return replace(self._model, emissions=replace(self._mixtures, tables=tables), id="")

    def _groupings(self) -> list[np.ndarray]:
        hmms = self._model.hmms
        unit, position = hmms.owners.repeat(np.diff(self._mixtures.first_component), axis=0).T
        return [(unit < len(hmms.pauses)).astype(int), unit, unit * hmms.chains.shape[3] + position]


def adapt_tables(prior: np.ndarray, counts: np.ndarray, groupings: Sequence[np.ndarray]) -> np.ndarray:
    """One variable's tables and counts, (components, parents' levels, M). A grouping numbers each component.

    Rows keep their sums, which rounding has moved from one.
    """
    sums, seen = _row_sums(prior), _row_sums(counts)
    tables, observed = prior / sums, np.einsum("cpx->cx", counts)
    for group in groupings:
        members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        expected = (seen.mT @ tables)[:, 0]
        tables *= ((members @ observed + PRIOR_WEIGHT) / (members @ expected + PRIOR_WEIGHT))[group, None]
        tables /= _row_sums(tables)
    return sums * (counts + PRIOR_WEIGHT * tables) / (seen + PRIOR_WEIGHT)


def _row_sums(tables: np.ndarray) -> np.ndarray:
    """Several times faster than `sum` along so short an axis."""
    return np.einsum("cpx->cp", tables)[..., None]
