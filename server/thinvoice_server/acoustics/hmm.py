"""The HMMs of a model's units, be they whole words, monophones or tied triphones.

A unit is a left-to-right chain of states. From each one a path stays, moves on, or skips the next state
of the same unit:

       ┌─┐   ┌─┐   ┌─┐
     ──▶ 0 ──▶ 1 ──▶ 2 ──▶
         └───────────┘

Which states make up the chain may depend on the neighbouring units. The first units are pauses; a pause
looks like silence to its neighbours, and is the same in every context.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thinvoice_server.tensors import check_array, check_range
from thinvoice_shared.errors import InputError, ModelError

SILENCE = "<sil>"
SHORT_PAUSE = "<sp>"
STAY, MOVE, SKIP = range(3)


@dataclass(frozen=True)
class HmmSet:
    units: tuple[str, ...]
    chains: np.ndarray
    """int32 (contexts, units, contexts, longest chain): the states for a left and a right context, then -1.

    There is one context for each unit, or a single one if units ignore their neighbours.
    """
    transitions: np.ndarray
    """float32 (states, 3): the probabilities of STAY, MOVE and SKIP."""

    @classmethod
    def untied(cls, lengths: Mapping[str, int], *, skips: bool) -> "HmmSet":
        """Units with states of their own, whatever the context."""
        sizes = np.array(list(lengths.values()))
        position = np.arange(sizes.max())
        inside = position < sizes[:, None]
        chains = np.where(inside, (np.cumsum(sizes) - sizes)[:, None] + position, -1)
        may_skip = (skips & (position + 2 < sizes[:, None]))[inside]
        transitions = np.where(may_skip[:, None], [0.4, 0.4, 0.2], [0.5, 0.5, 0.0])
        return cls(tuple(lengths), chains[None, :, None].astype(np.int32), transitions.astype(np.float32))

    @property
    def states(self) -> int:
        return len(self.transitions)

    @property
    def pauses(self) -> range:
        return range(1 + (SHORT_PAUSE in self.units))

    @cached_property
    def unit_ids(self) -> dict[str, int]:
        return {unit: index for index, unit in enumerate(self.units)}

    @cached_property
    def contexts(self) -> list[int]:
        """The context that each unit is to its neighbours."""
        return [
            0 if len(self.chains) == 1 or unit in self.pauses else unit for unit in range(len(self.units))
        ]

    @cached_property
    def owners(self) -> np.ndarray:
        """int32 (states, 2): each state's unit, and its position in the chain."""
        owners = np.zeros((self.states + 1, 2), np.int32)
        owners[self.chains] = np.moveaxis(np.indices(self.chains.shape)[[1, 3]], 0, -1)
        return owners[:-1]

    @cached_property
    def is_pause(self) -> np.ndarray:
        """bool (states,)"""
        return self.owners[:, 0] < len(self.pauses)

    def spell(self, word: str, pronunciations: Iterable[Sequence[str]]) -> list[tuple[int, ...]]:
        """The word's pronunciations as unit numbers, without those that use a unit that was never trained."""
        ids = self.unit_ids
        spelt = [tuple(ids[unit] for unit in units) for units in pronunciations if ids.keys() >= set(units)]
        if not spelt:
            raise InputError(
                f"the model was not trained on the sounds of {word!r}; give another pronunciation"
            )
        return spelt

    def tensors(self) -> dict[str, np.ndarray]:
        return {"chains": self.chains, "transitions": self.transitions}

    @classmethod
    def from_tensors(cls, units: Sequence[str], tensors: Mapping[str, np.ndarray]) -> "HmmSet":
        chains, transitions = tensors["chains"], tensors["transitions"]
        contexts = 1 if len(chains) == 1 else len(units)
        check_array("chains", chains, np.int32, (contexts, len(units), contexts, None))
        check_array("transitions", transitions, np.float32, (None, 3))
        check_range("transitions", transitions, 0, 1)
        check_range("chains", chains, -1, len(transitions) - 1)
        check_range("the first states of chains", chains[..., 0], 0, len(transitions) - 1)
        if units[0] != SILENCE or not all(isinstance(unit, str) for unit in units):
            raise ModelError(f"the units must be names, and {SILENCE} the first")
        return cls(tuple(units), chains, transitions)
