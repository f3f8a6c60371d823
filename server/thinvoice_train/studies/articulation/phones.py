"""A phone recogniser on top of any evidence: the network gains a node for the phone, which follows a bigram.

Each phone is a chain of three joint states with the same values. Phones that share their values, such as S
and SH or L and R, differ only in their durations and in the bigram.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.dbn import DEAREST, Dbn
from thinvoice_server.acoustics.hmm import SILENCE, HmmSet
from thinvoice_server.language.ngram import NGram, advance
from thinvoice_train.articulation.transitions import to_costs
from thinvoice_train.language.kneser_ney import estimate
from thinvoice_train.phonetics import feature_values
from thinvoice_train.recipes.triphones import STATES_PER_PHONE


def phone_states(hmms: HmmSet, tied: np.ndarray) -> np.ndarray:
    """The monophones' state for each tied state: 3 × unit + position."""
    return hmms.owners[tied] @ [STATES_PER_PHONE, 1]


def read_units(path: np.ndarray) -> np.ndarray:
    """A unit begins wherever a path of monophone states enters a first state."""
    return path[(np.diff(path, prepend=-1) != 0) & (path % STATES_PER_PHONE == 0)] // STATES_PER_PHONE


@dataclass(frozen=True)
class PhoneLoop:
    units: Sequence[str]
    moves: np.ndarray
    """(states, 4): the cost of going to each state of the same phone, and of leaving it."""
    bigram: np.ndarray
    """(units, units), in nats."""

    @classmethod
    def train(cls, units: Sequence[str], paths: Iterable[np.ndarray]) -> "PhoneLoop":
        position = np.arange(len(units) * STATES_PER_PHONE)[:, None] % STATES_PER_PHONE
        last = position == STATES_PER_PHONE - 1
        counts = np.hstack((position <= np.arange(STATES_PER_PHONE), last)).astype(float)
        sentences = []
        for path in paths:
            before, after = path[:-1], path[1:]
            leaves = (after != before) & (after % STATES_PER_PHONE == 0)
            np.add.at(counts, (before, np.where(leaves, STATES_PER_PHONE, after % STATES_PER_PHONE)), 1)
            sentences.append([str(unit) for unit in read_units(path)])
        names = [str(unit) for unit in range(len(units))]
        ngram = NGram.from_orders(*estimate(sentences, 2, unseen=names))
        ids = [ngram.ids[name] for name in names]
        bigram = [[advance(ngram.tables, 1 + before, after)[0] for after in ids] for before in ids]
        return cls(units, to_costs(counts), np.array(bigram))

    def dbn(self, bigram_weight: float) -> Dbn:
        unit, position = np.divmod(np.arange(len(self.moves)), STATES_PER_PHONE)
        within = np.where(unit[:, None] == unit, self.moves[:, position], DEAREST)
        onward = self.moves[:, -1:] + COST_PER_NAT * bigram_weight * self.bigram[unit][:, unit]
        costs = np.minimum(within, np.where(position == 0, onward, DEAREST))
        values = feature_values(self.units)[unit].astype(np.uint8)
        return Dbn(np.zeros((values.shape[1],) * 2, bool), values, costs.round().astype(np.int16))

    def phones(self, path: np.ndarray) -> list[str]:
        return [self.units[unit] for unit in read_units(path) if self.units[unit] != SILENCE]
