"""The other ways to tie triphones. Each gives what `trees.tie` does: for each root, a state for every context."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thinvoice_train.acoustics import trees
from thinvoice_train.acoustics.trees import LEFT, RIGHT, Node, Question, Thresholds, log_likelihood
from thinvoice_train.recipes.triphones import STATES_PER_PHONE

LEAST_UNTIED = 150
"""Steps in all of a triphone's states: about 35 occurrences."""
SEEN = 1.0
"""Steps. The transcripts' graphs also hold triphones of pronunciations and pauses that nobody spoke."""


def by_phone(roots: Sequence[Node]) -> list[Node]:
    """A root for each phone, whose statistics are the whole occupancy and then each state's own."""
    phones = [roots[first : first + STATES_PER_PHONE] for first in range(0, len(roots), STATES_PER_PHONE)]
    return [
        Node(
            states[0].contexts,
            np.hstack(
                [sum(each.statistics[:, :1] for each in states), *(each.statistics for each in states)]
            ),
        )
        for states in phones
    ]


def monophones(roots: Sequence[Node], units: int) -> list[np.ndarray]:
    return [np.zeros((units, units), int) for _ in roots]


def untied(roots: Sequence[Node], units: int) -> list[np.ndarray]:
    """A common triphone has states of its own. A phone's other contexts share the rest."""
    tables = []
    for phone in by_phone(roots):
        common = phone.contexts[phone.statistics[:, 0] >= LEAST_UNTIED]
        table = np.zeros((units, units), int)
        if len(common) < len(phone.contexts):  # else nothing would train the shared states
            table[tuple(common.T)] = 1 + np.arange(len(common))
        tables += [table] * STATES_PER_PHONE
    return tables


def tied_models(roots: Sequence[Node], questions: Sequence[Question], states: int) -> list[np.ndarray]:
    """Generalised triphones: one tree for a phone, whose leaves tie all three states at once."""

    def likelihood(pooled: np.ndarray) -> np.ndarray:
        return log_likelihood(pooled[..., 1:].reshape(*pooled.shape[:-1], STATES_PER_PHONE, -1)).sum(axis=-1)

    thresholds = Thresholds(
        occupancy=STATES_PER_PHONE * Thresholds.occupancy, leaves=states // STATES_PER_PHONE
    )
    return [
        table
        for table in trees.tie(by_phone(roots), questions, thresholds, likelihood)
        for _ in range(STATES_PER_PHONE)
    ]


def data_driven(roots: Sequence[Node], units: int, states: int) -> list[np.ndarray]:
    """Bottom-up: merge the two clusters of a root that lose least likelihood, until `states` are left in all.

    No question places an unseen context. It joins the largest cluster among the contexts with the same neighbour
    on the state's side, or else the largest of all.
    """
    seen = [_seen(root) for root in roots]
    merges = [_agglomerate(root.statistics) for root in seen]
    losses = np.sort(np.concatenate([each[:, 0] for each in merges]))[::-1]
    spare = states - len(roots)
    limit = losses[spare] if spare < len(losses) else -np.inf
    tables = []
    for index, (root, steps) in enumerate(zip(seen, merges, strict=True)):
        cluster = np.arange(len(root.contexts))
        for _, kept, gone in steps[steps[:, 0] <= limit]:
            cluster[cluster == gone] = kept
        cluster = np.unique(cluster, return_inverse=True)[1]
        side = RIGHT if index % STATES_PER_PHONE == STATES_PER_PHONE - 1 else LEFT
        occupancy = np.zeros((units, cluster.max() + 1))
        np.add.at(occupancy, (root.contexts[:, side], cluster), root.statistics[:, 0])
        fallback = (occupancy + 1e-9 * occupancy.sum(axis=0)).argmax(axis=1)
        table = np.broadcast_to(np.expand_dims(fallback, 1 - side), (units, units)).copy()
        table[tuple(root.contexts.T)] = cluster
        tables.append(table)
    return tables


def _seen(root: Node) -> Node:
    kept = root.statistics[:, 0] >= min(SEEN, root.statistics[:, 0].max())
    return replace(root, contexts=root.contexts[kept], statistics=root.statistics[kept])


def _agglomerate(statistics: np.ndarray) -> np.ndarray:
    """(contexts − 1, 3): the greatest loss so far, the cluster kept and the one merged into it.

    Clusters under the trees' least occupancy go first, and at no loss: a few frames fit any Gaussian too well.
    """
    pooled, alive = statistics.copy(), np.ones(len(statistics), bool)
    alone, merges, greatest = log_likelihood(pooled), [], 0.0
    while alive.sum() > 1:
        members = np.flatnonzero(alive)
        smallest = members[pooled[members, 0].argmin()]
        if pooled[smallest, 0] < Thresholds.occupancy:
            others = members[members != smallest]
            losses = alone[others] - log_likelihood(pooled[others] + pooled[smallest])
            kept, gone = others[losses.argmin()], smallest
        else:
            loss, first, second = trees.cheapest_merge(pooled[members])
            kept, gone, greatest = members[first], members[second], max(greatest, loss)
        pooled[kept] += pooled[gone]
        alone[kept], alive[gone] = log_likelihood(pooled[kept]), False
        merges.append((greatest, kept, gone))
    return np.array(merges).reshape(-1, 3)
