"""Tree-based state tying, after Young, Odell and Woodland.

Each state of each phone has a tree. All the contexts seen in training start at its root; a node splits on the
question about a neighbour that gains the most likelihood, L(yes) + L(no) - L(both), while the gain and both
sides' occupancies are large enough. At the end, leaves of one tree merge where that loses less than a split
had to gain. Any context, seen or not, then finds its tied state by answering the questions.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from thinvoice_train.acoustics.gaussians import VARIANCE_FLOOR

LEFT, RIGHT = range(2)
Likelihood = Callable[[np.ndarray], np.ndarray]


class Question(NamedTuple):
    side: int
    name: str
    members: np.ndarray
    """bool (units,)"""


@dataclass(frozen=True)
class Thresholds:
    gain: float = 200.0
    """Nats. It is raised as far as `leaves` needs."""
    occupancy: float = 150.0
    """Steps."""
    leaves: int = 1800


@dataclass(eq=False)
class Node:
    contexts: np.ndarray
    """int (seen, 2): left and right."""
    statistics: np.ndarray
    """(seen, moments): of one diagonal Gaussian for each context."""
    question: Question | None = None
    children: list["Node"] = field(default_factory=list)
    """No, then yes."""
    state: int = -1

    def leaves(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()

    def states(self, units: int) -> np.ndarray:
        """The tied state for each left and right context, (units, units)."""
        if self.question is None:
            return np.full((units, units), self.state)
        answers = np.expand_dims(self.question.members, 1 - self.question.side)
        return np.where(answers, self.children[1].states(units), self.children[0].states(units))

    def describe(self) -> dict[str, Any]:
        if self.question is None:
            return {"state": self.state, "steps": round(self.statistics[:, 0].sum())}
        asked = f"{('left', 'right')[self.question.side]}: {self.question.name}"
        return {"question": asked, "no": self.children[0].describe(), "yes": self.children[1].describe()}


def log_likelihood(pooled: np.ndarray) -> np.ndarray:
    """L(S) = -½ (n ln 2π + ln |Σ(S)| + n) × occupancy, for pooled statistics along the last axis."""
    size = pooled.shape[-1] // 2
    averages = pooled / np.maximum(pooled[..., :1], 1e-9)
    variance = np.maximum(averages[..., 1 + size :] - averages[..., 1 : 1 + size] ** 2, VARIANCE_FLOOR)
    return -0.5 * (size * np.log(2 * np.pi) + np.log(variance).sum(axis=-1) + size) * pooled[..., 0]


def ask_about(classes: Mapping[str, frozenset[str]], units: Sequence[str]) -> list[Question]:
    masks = {name: np.array([unit in members for unit in units]) for name, members in classes.items()}
    return [Question(side, name, members) for side in (LEFT, RIGHT) for name, members in masks.items()]


def acoustic_classes(units: Sequence[str], statistics: np.ndarray) -> dict[str, frozenset[str]]:
    """For phones that no table describes: every cluster met while merging the two most alike, again and again."""
    clusters = {frozenset([unit]): pooled for unit, pooled in zip(units, statistics, strict=True)}
    met = list(clusters)
    while len(clusters) > 2:
        _, first, second = cheapest_merge(list(clusters.values()))
        one, other = list(clusters)[first], list(clusters)[second]
        clusters[one | other] = clusters.pop(one) + clusters.pop(other)
        met.append(one | other)
    return {" ".join(sorted(members)): members for members in met}


def tie(
    roots: Sequence[Node], questions: Sequence[Question], thresholds: Thresholds,
    likelihood: Likelihood = log_likelihood,
) -> list[np.ndarray]:  # fmt: skip
    """Grow the trees, best split first over them all, and merge their leaves. Gives each root's `states`."""
    order = count()
    queue: list[tuple[float, int, Node, Question]] = []

    def consider(node: Node) -> None:
        gain, question = _best_question(node, questions, thresholds.occupancy, likelihood)
        if gain > thresholds.gain:
            heapq.heappush(queue, (-gain, next(order), node, question))

    for root in roots:
        consider(root)
    for _ in range(thresholds.leaves - len(roots)):
        if queue:
            _, _, node, question = heapq.heappop(queue)
            node.question = question
            answers = question.members[node.contexts[:, question.side]]
            node.children = [Node(node.contexts[side], node.statistics[side]) for side in (~answers, answers)]
            for child in node.children:
                consider(child)
    least_gain = -queue[0][0] if queue else thresholds.gain

    tables, first_state = [], 0
    for root in roots:
        groups = [[leaf] for leaf in root.leaves()]
        pooled = [leaf.statistics.sum(axis=0) for (leaf,) in groups]
        while len(groups) > 1 and (merge := cheapest_merge(pooled, likelihood))[0] < least_gain:
            _, first, second = merge
            groups[first] += groups.pop(second)
            pooled[first] += pooled.pop(second)
        for state, group in enumerate(groups, first_state):
            for leaf in group:
                leaf.state = state
        tables.append(root.states(len(questions[0].members)) - first_state)
        first_state += len(groups)
    return tables


def _best_question(
    node: Node, questions: Sequence[Question], least_occupancy: float, likelihood: Likelihood
) -> tuple[float, Question]:
    answers = np.array([question.members[node.contexts[:, question.side]] for question in questions])
    both = node.statistics.sum(axis=0)
    yes = answers @ node.statistics
    gains = likelihood(yes) + likelihood(both - yes) - likelihood(both)
    gains[np.minimum(yes[:, 0], both[0] - yes[:, 0]) < least_occupancy] = -np.inf
    return gains.max(), questions[gains.argmax()]


def cheapest_merge(
    pooled: Sequence[np.ndarray] | np.ndarray, likelihood: Likelihood = log_likelihood
) -> tuple[float, int, int]:
    """The likelihood lost, and the two indices in rising order."""
    statistics = np.array(pooled)
    first, second = np.triu_indices(len(pooled), 1)
    alone = likelihood(statistics)
    losses = alone[first] + alone[second] - likelihood(statistics[first] + statistics[second])
    best = losses.argmin()
    return losses[best], first[best], second[best]
