"""Finds the training utterances that do not sound like their transcripts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from thinvoice_train.acoustics.baum_welch import Acoustics, aligned, groups
from thinvoice_train.acoustics.emissions import all_costs
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.corpora import Problem
from thinvoice_train.workers import in_order

_WINDOW = 30
"""Steps: about a word."""
_DEVIATIONS = 4.5


def screen(model: Acoustics, lessons: Sequence[Lesson], executor: Executor) -> list[Problem]:
    """An utterance's misfit is how much worse than the best states its aligned ones fit, at their worst word.

    It is suspect when that is far above the median, in robust standard deviations.
    """
    misfits = {
        name: value
        for part in in_order(executor, partial(_misfits, model), groups(lessons))
        for name, value in part.items()
    }
    finite = np.array([value for value in misfits.values() if np.isfinite(value)])
    limit = np.median(finite) + _DEVIATIONS * 1.48 * np.median(np.abs(finite - np.median(finite)))
    return [
        Problem(
            name,
            "does not sound like its transcript; check it"
            if np.isfinite(value)
            else "is too short for its transcript",
        )
        for name, value in sorted(misfits.items())
        if value > limit
    ]


def _misfits(model: Acoustics, lessons: Sequence[Lesson]) -> dict[str, float]:
    misfits = {example.id: np.inf for lesson in lessons for example in lesson.load()}
    for example, states in aligned(model, lessons):
        costs = all_costs(model.mixtures, example.observations)
        by_step = costs[np.arange(len(states)), states] - costs.min(axis=1).astype(float)
        misfits[example.id] = np.convolve(by_step, np.ones(_WINDOW)).max()
    return misfits
