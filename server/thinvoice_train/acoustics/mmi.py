"""Discriminative training of BTBN tables, by maximum mutual information.

The *numerator* counts are those of Baum-Welch. The *denominator* counts come from the same speech with no
transcript, through a graph of all tied states joined by their bigram: they show what each state wins, rightly
or not. Each table then moves towards what its state should win and away from what it does,

    P(x | parents) ∝ P(x | parents) × (P_numerator(x | parents) / P_denominator(x | parents)) ^ η

and is normalised again, so every component is still a distribution.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from thinvoice_server.acoustics.emissions import COST_PER_NAT
from thinvoice_train.acoustics.baum_welch import Acoustics, groups
from thinvoice_train.acoustics.btbn import Btbns, to_cost
from thinvoice_train.acoustics.forward_backward import LEAST_OCCUPATION, Occupation, expect, forward_backward
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.workers import in_order

_STEP_SIZE = 0.5
"""η"""
_SMOOTHING = 60.0
_BEAM = 8.0
_LEAST_BIGRAM_COUNT = 2


@dataclass(frozen=True)
class Denominator:
    """Node 0 starts, and node s + 1 is tied state s."""

    first_arc: np.ndarray
    target: np.ndarray
    probability: np.ndarray
    acoustic_scale: float

    @classmethod
    def from_alignments(
        cls, alignments: Iterable[np.ndarray], states: int, acoustic_scale: float
    ) -> "Denominator":
        counts = np.eye(states + 1) * _LEAST_BIGRAM_COUNT
        for aligned in alignments:
            np.add.at(counts, (np.append(0, aligned[:-1] + 1), aligned + 1), 1)
        counts[0] += _LEAST_BIGRAM_COUNT
        counts[:, 0] = 0
        source, target = np.nonzero(counts >= _LEAST_BIGRAM_COUNT)
        probability = counts[source, target] / counts.sum(axis=1)[source]
        return cls(
            np.searchsorted(source, np.arange(states + 2)),
            target.astype(np.int32),
            probability,
            acoustic_scale,
        )

    def occupation(self, costs: np.ndarray) -> Occupation:
        nodes = len(self.first_arc) - 1
        scaled = np.rint(costs * np.float32(self.acoustic_scale)).astype(np.int16)
        graph = self.first_arc, self.target, self.probability, np.ones(nodes, bool), np.arange(nodes) - 1
        _, step, node, weight, _ = forward_backward(*graph, scaled, _BEAM, LEAST_OCCUPATION)
        return Occupation(step, node - 1, weight)


def discriminate(
    model: Acoustics, denominator: Denominator, lessons: Sequence[Lesson], executor: Executor
) -> Acoustics:
    """One update."""
    partials = in_order(executor, partial(_accumulate, model, denominator), groups(lessons, 2), ahead=2)
    counts = next(partials)
    for part in partials:
        counts += part
    assert isinstance(model.family, Btbns)
    family, tables = replace(model.family, smoothing=_SMOOTHING), model.mixtures.tables.copy()
    for component in range(0, len(tables), 256):
        should, does = counts[:, component : component + 256]
        table = tables[component : component + 256, :, : should.shape[2]]
        moved = -table.astype(float) / COST_PER_NAT + _STEP_SIZE * np.log(
            family.probabilities(should) / family.probabilities(does)
        )
        normalised = log_softmax(moved.reshape(-1, family.quantiser.levels), axis=1)
        table[:] = to_cost(np.exp(normalised), 255).reshape(table.shape)
    return replace(model, mixtures=replace(model.mixtures, tables=tables))


def _accumulate(model: Acoustics, denominator: Denominator, lessons: Sequence[Lesson]) -> np.ndarray:
    """The numerator's counts, stacked on the denominator's."""
    counts = np.stack([model.family.new_statistics(model.mixtures)] * 2)
    transitions, states = np.zeros((model.hmms.states, 3)), np.arange(model.hmms.states, dtype=np.int32)
    for lesson in lessons:
        for _, observations, graph in lesson.load():
            if numerator := expect(graph, model.hmms, model.mixtures, observations, transitions):
                competing = denominator.occupation(model.mixtures.costs(observations, states))
                for occupation, into in zip((numerator.occupation, competing), counts, strict=True):
                    model.family.accumulate(model.mixtures, observations, occupation, into)
    return counts
