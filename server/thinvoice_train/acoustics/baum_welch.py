"""Embedded Baum-Welch: accumulate over fixed groups of lessons, sum in a fixed order, update.

The groups depend on the data alone, so any number of workers makes the same model.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_shared.errors import InputError
from thinvoice_train.acoustics.forward_backward import align, expect
from thinvoice_train.acoustics.gaussians import Gaussians
from thinvoice_train.acoustics.lessons import Example, Lesson
from thinvoice_train.acoustics.mixtures import Family, split
from thinvoice_train.checkpoints import write
from thinvoice_train.workers import in_order

_GROUPS = 8
_SAMPLE_PER_COMPONENT = 500
_TRANSITION_FLOOR = 0.01
_EDGE_STEPS = 3


@dataclass(frozen=True)
class Acoustics:
    """A model in training."""

    hmms: HmmSet
    family: Family
    mixtures: Any
    occupancy: np.ndarray
    """Steps spent in each state, when last counted."""
    log_likelihood: float = -np.inf
    """For each step, of the model before the last update."""


@dataclass
class Accumulator:
    statistics: np.ndarray
    transitions: np.ndarray
    log_likelihood: float = 0.0
    steps: int = 0

    def __iadd__(self, other: "Accumulator") -> "Accumulator":
        self.statistics += other.statistics
        self.transitions += other.transitions
        self.log_likelihood += other.log_likelihood
        self.steps += other.steps
        return self


def flat_start(hmms: HmmSet, examples: Sequence[Example]) -> Acoustics:
    """Every state starts as one Gaussian over all the data, and the pauses as one over the utterances' edges."""
    heard = [example.observations for example in examples]
    everything = np.concatenate(heard)
    edges = [steps[np.arange(-_EDGE_STEPS, _EDGE_STEPS)] for steps in heard if len(steps) > _EDGE_STEPS]
    family = Gaussians.for_data(everything)
    both = family.fit([[everything], [np.concatenate(edges or heard)]])
    return Acoustics(hmms, family, both.copies(hmms.is_pause.astype(int)), np.zeros(hmms.states))


def accumulate(model: Acoustics, lessons: Sequence[Lesson], executor: Executor) -> Accumulator:
    partials = in_order(executor, partial(_accumulate_group, model), groups(lessons), ahead=4)
    total = next(partials)
    for accumulator in partials:
        total += accumulator
    if not total.steps:
        raise InputError(
            "no recording is long enough for its transcript; check the transcripts and the segments"
        )
    return total


def update(model: Acoustics, accumulator: Accumulator) -> Acoustics:
    occupancy = accumulator.transitions.sum(axis=1)
    allowed = model.hmms.transitions > 0
    transitions = allowed * (accumulator.transitions + 1 + _TRANSITION_FLOOR * occupancy[:, None])
    hmms = replace(
        model.hmms, transitions=(transitions / transitions.sum(axis=1, keepdims=True)).astype(np.float32)
    )
    mixtures = model.family.update(model.mixtures, accumulator.statistics)
    log_likelihood = accumulator.log_likelihood / accumulator.steps
    return Acoustics(hmms, model.family, mixtures, occupancy, log_likelihood)


def reestimate(model: Acoustics, lessons: Sequence[Lesson], executor: Executor) -> Acoustics:
    return update(model, accumulate(model, lessons, executor))


def aligned(model: Acoustics, lessons: Sequence[Lesson]) -> Iterator[tuple[Example, np.ndarray]]:
    """Each example that fits its transcript, with its likeliest states."""
    for lesson in lessons:
        for example in lesson.load():
            if (states := align(example.graph, model.hmms, model.mixtures, example.observations)) is not None:
                yield example, states


def write_alignments(model: Acoustics, lessons: Sequence[Lesson]) -> dict[Path, Path]:
    """For each lesson's shard, a file with the likeliest state at each step of each utterance that fits."""
    files = {lesson.shard: lesson.path.with_suffix(".alignment") for lesson in lessons}
    for lesson in lessons:
        write(files[lesson.shard], {example.id: states for example, states in aligned(model, [lesson])})
    return files


def sample_states(
    model: Acoustics, sizes: np.ndarray, lessons: Sequence[Lesson], executor: Executor
) -> list[np.ndarray]:
    """For each state, enough of its observations for `sizes` components, drawn evenly from all the lessons."""
    shares = _SAMPLE_PER_COMPONENT * sizes / np.maximum(model.occupancy, 1)
    drawn = list(in_order(executor, partial(_sample_group, model, shares), groups(lessons), ahead=4))
    observations, states = map(np.concatenate, zip(*drawn, strict=True))
    return by_state(observations, states, model.hmms.states)


def by_state(observations: np.ndarray, states: np.ndarray, count: int) -> list[np.ndarray]:
    """A state that was never seen gets a little of everything, so that it fits nothing well."""
    order = np.argsort(states, kind="stable")
    samples = np.split(observations[order], np.searchsorted(states[order], np.arange(1, count)))
    anything = observations[:: max(1, len(observations) // _SAMPLE_PER_COMPONENT)]
    return [sample if len(sample) > 1 else anything for sample in samples]


def refit(model: Acoustics, family: Family, samples: Sequence[np.ndarray], sizes: np.ndarray) -> Acoustics:
    """New mixtures of `family`, with new graphs, grown from the present components' shares of the samples."""
    clusters = [
        split(model.family, model.mixtures, state, sample, sizes[state])
        for state, sample in enumerate(samples)
    ]
    return replace(model, family=family, mixtures=family.fit(clusters))


def groups(lessons: Sequence[Lesson]) -> list[Sequence[Lesson]]:
    return [lessons[first::_GROUPS] for first in range(min(_GROUPS, len(lessons)))]


def _accumulate_group(model: Acoustics, lessons: Sequence[Lesson]) -> Accumulator:
    total = Accumulator(model.family.new_statistics(model.mixtures), np.zeros((model.hmms.states, 3)))
    for lesson in lessons:
        for _, observations, graph in lesson.load():
            expectation = expect(graph, model.hmms, model.mixtures, observations, total.transitions)
            if expectation is None:
                continue
            model.family.accumulate(model.mixtures, observations, expectation.occupation, total.statistics)
            total.log_likelihood += expectation.log_likelihood
            total.steps += len(observations)
    return total


def _sample_group(
    model: Acoustics, shares: np.ndarray, lessons: Sequence[Lesson]
) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    drawn = []
    for example, states in aligned(model, lessons):
        chosen = random.random(len(states)) < shares[states]
        drawn.append((example.observations[chosen], states[chosen]))
    if not drawn:
        return lessons[0].load()[0].observations[:0], np.empty(0, np.int32)
    observations, states = map(np.concatenate, zip(*drawn, strict=True))
    return observations, states
