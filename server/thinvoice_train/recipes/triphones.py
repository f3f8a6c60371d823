"""Tied triphones in the four steps of Young, Odell and Woodland.

1. Three-state monophones, each state one Gaussian, from a flat start.
2. A copy of its monophone for each cross-word triphone in the transcripts, re-estimated.
3. A tree for each state of each phone, which ties the copies' states.
4. More components, now of BTBN mixtures.

A step is 20 ms, and the middle state may be skipped, so a phone lasts at least 40 ms.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thinvoice_server.acoustics.hmm import SILENCE, HmmSet
from thinvoice_train import phonetics
from thinvoice_train.acoustics import baum_welch, trees
from thinvoice_train.acoustics.baum_welch import Acoustics
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.recipes.material import spread
from thinvoice_train.recipes.run import Run, sample

STATES_PER_PHONE = 3
COMPONENTS = 8
_FLAT_START_LESSONS = 12


def phone_hmms(phones: Sequence[str]) -> HmmSet:
    """Monophones, with room in their table for contexts, so that one graph of a transcript serves all steps."""
    hmms = HmmSet.untied(dict.fromkeys((SILENCE, *phones), STATES_PER_PHONE), skips=True)
    units = len(hmms.units)
    return replace(hmms, chains=np.tile(hmms.chains, (units, 1, units, 1)))


def train_monophones(run: Run, hmms: HmmSet, lessons: Sequence[Lesson]) -> Acoustics:
    """Early passes need little data, and they are slow, since nothing can be pruned yet."""
    few = spread(lessons, _FLAT_START_LESSONS)
    model = run.reestimate("flat start", baum_welch.flat_start(hmms, sample(few)), few, passes=10)
    return run.reestimate("monophones", model, spread(lessons, 3 * _FLAT_START_LESSONS), passes=3)


def tie(run: Run, monophones: Acoustics, lessons: Sequence[Lesson]) -> tuple[Acoustics, dict[str, Any]]:
    """Steps 2 and 3. Gives single Gaussians for the tied states, and the trees."""
    hmms, roots = monophones.hmms, untied_roots(run, monophones, lessons)
    model = tied(monophones, roots, trees.tie(roots, questions(hmms, roots), run.recipe.tying))
    run.say(f"trees: {model.hmms.states} tied states")
    names = (f"{hmms.units[unit]} {position}" for unit, position in hmms.owners)
    return model, {name: root.describe() for name, root in zip(names, roots, strict=True)}


def untied_roots(run: Run, monophones: Acoustics, lessons: Sequence[Lesson]) -> list[trees.Node]:
    """Step 2. For each state of each monophone, the statistics of its copy in each context."""
    seen = run.once("contexts", lambda: seen_triphones(lessons))
    untied = run.reestimate("untied triphones", clone(monophones, seen), lessons, passes=1)
    statistics = run.once(
        "untied statistics", lambda: baum_welch.accumulate(untied, lessons, run.executor).statistics
    )
    roots = []
    for state, (unit, position) in enumerate(monophones.hmms.owners):
        left, _, right = seen[seen[:, 1] == unit].T
        if not len(left):  # silence, or a phone that no transcript has
            roots.append(trees.Node(np.zeros((1, 2), int), statistics[[state]]))
        else:
            states = untied.hmms.chains[left, unit, right, position]
            roots.append(trees.Node(np.column_stack((left, right)), statistics[states]))
    return roots


def questions(hmms: HmmSet, roots: Sequence[trees.Node]) -> list[trees.Question]:
    if phonetics.is_arpabet(hmms.units):
        return trees.ask_about(phonetics.natural_classes(hmms.units), hmms.units)
    by_state = np.array([root.statistics.sum(axis=0) for root in roots])
    by_phone = by_state.reshape(len(hmms.units), STATES_PER_PHONE, -1).sum(axis=1)
    return trees.ask_about(trees.acoustic_classes(hmms.units, by_phone), hmms.units)


def tied(monophones: Acoustics, roots: Sequence[trees.Node], tables: Sequence[np.ndarray]) -> Acoustics:
    """Single Gaussians, given for each root a table (left, right) of its tied states, which count from zero."""
    hmms, sizes = monophones.hmms, [table.max() + 1 for table in tables]
    chains, pooled = hmms.chains.copy(), np.zeros((sum(sizes), roots[0].statistics.shape[1]))
    for (unit, position), root, table, first in zip(
        hmms.owners, roots, tables, np.cumsum([0, *sizes]), strict=False
    ):
        chains[:, unit, :, position] = first + table
        np.add.at(pooled, first + table[tuple(root.contexts.T)], root.statistics)
    parents = np.repeat(np.arange(hmms.states), sizes)
    mixtures = monophones.family.update(monophones.mixtures.copies(parents), pooled)
    tied_hmms = replace(hmms, chains=chains, transitions=hmms.transitions[parents])
    return Acoustics(tied_hmms, monophones.family, mixtures, pooled[:, 0])


def seen_triphones(lessons: Sequence[Lesson]) -> np.ndarray:
    """int (triphones, 3): left, phone, right. Silence has no context."""
    seen = np.empty((0, 3), np.int32)
    for lesson in lessons:
        nodes = np.concatenate([seen, *(example.graph.nodes for example in lesson.load())])
        nodes = nodes[nodes[:, 1] > 0]
        seen = nodes[np.unique(nodes.astype(np.int64) @ [1 << 40, 1 << 20, 1], return_index=True)[1]]
    return seen


def clone(monophones: Acoustics, seen: np.ndarray) -> Acoustics:
    """Three states of its own for each seen triphone. The monophones' states stay, for all other contexts."""
    hmms = monophones.hmms
    chains = hmms.chains.copy()
    parents = np.concatenate((np.arange(hmms.states), chains[tuple(seen.T)].ravel()))
    chains[tuple(seen.T)] = np.arange(hmms.states, len(parents)).reshape(-1, STATES_PER_PHONE)
    cloned = replace(hmms, chains=chains, transitions=hmms.transitions[parents])
    return Acoustics(cloned, monophones.family, monophones.mixtures.copies(parents), np.zeros(len(parents)))
