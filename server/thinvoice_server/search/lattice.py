"""The words that paths have passed, and what can be read from them.

A path that passes a label leaves a *record*, which points to the record before it. When several paths
reach one label in one frame with the same history, only the best goes on; their records form a *group*,
chained from the newest to the oldest, and the path points to the newest. Every pointer thus leads to a
lower row, and one sweep from the top visits a record after all that point to it.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numba import njit

NONE = -1
WORD, START, PREVIOUS, RIVAL, SCORE, ACOUSTIC, ARTICULATORY = range(7)
"""A record: its word or PAUSE; the frame where that began; the group before; the next of its own group;
the path's score, comparable within the group; and the path's two misfits up to START."""
RECORD_FIELDS = 7

_SAME_START = 12
"""Records of one word that start within this many frames of each other are the same hypothesis."""
_MOST_STEPS = 5000
"""Of the search for further sentences; many paths differ only in their pauses and times."""


class Path(NamedTuple):
    end: int
    """Which of the given ends it leads to."""
    rows: list[int]


@njit(cache=True, nogil=True)
def collect(records: np.ndarray, used: int, links: np.ndarray, beam: int) -> int:
    """Drop what `links` cannot reach, and rivals worse than `beam`; renumber `links`. Gives the rows left."""
    is_head = np.zeros(used, np.bool_)
    kept = np.zeros(used, np.bool_)
    for link in links:
        if link != NONE:
            is_head[link] = True
    for head in range(used - 1, -1, -1):
        if is_head[head]:
            limit = records[_best_of(records, head), SCORE] + beam
            row = head
            while row != NONE:
                if records[row, SCORE] <= limit:
                    kept[row] = True
                    if records[row, PREVIOUS] != NONE:
                        is_head[records[row, PREVIOUS]] = True
                row = records[row, RIVAL]
    moved = np.full(used + 1, NONE, np.int32)  # to the row itself, or else to the next kept one of its group
    left = 0
    for row in range(used):
        if kept[row]:
            for field in range(RECORD_FIELDS):
                records[left, field] = records[row, field]
            records[left, PREVIOUS], records[left, RIVAL] = (
                moved[records[left, PREVIOUS]],
                moved[records[left, RIVAL]],
            )
            moved[row] = left
            left += 1
        else:
            moved[row] = moved[records[row, RIVAL]]
    for index in range(len(links)):
        links[index] = moved[links[index]]
    return left


@njit(cache=True, nogil=True)
def _best_of(records: np.ndarray, head: int) -> int:
    """The oldest wins a tie, as it did in the search."""
    best = row = head
    while row != NONE:
        if records[row, SCORE] <= records[best, SCORE]:
            best = row
        row = records[row, RIVAL]
    return best


@njit(cache=True, nogil=True)
def best_rows(records: np.ndarray, link: int) -> np.ndarray:
    """The records of the best path that leads to `link`, in order."""
    rows = []
    while link != NONE:
        rows.append(_best_of(records, link))
        link = records[rows[-1], PREVIOUS]
    return np.array(rows[::-1], np.int64)


@njit(cache=True, nogil=True)
def posteriors(
    records: np.ndarray, links: np.ndarray, scores: np.ndarray, rows: np.ndarray, cost_per_nat: float
) -> np.ndarray:
    """For each of `rows`, the share of all paths that say its word at about its time.

    The ends (`links` with their `scores`) share one unit of probability, and it flows back through the groups,
    dividing in each by score.
    """
    inflow = np.zeros(len(records) + 1)
    weights = np.exp((scores.min() - scores) / cost_per_nat)
    for index in range(len(links)):
        inflow[links[index]] += weights[index]
    shares = np.zeros(len(rows))
    for head in range(len(records) - 1, -1, -1):
        if inflow[head] == 0:
            continue
        best, total, row = records[_best_of(records, head), SCORE], 0.0, head
        while row != NONE:
            total += np.exp((best - records[row, SCORE]) / cost_per_nat)
            row = records[row, RIVAL]
        row = head
        while row != NONE:
            flow = inflow[head] * np.exp((best - records[row, SCORE]) / cost_per_nat) / total
            inflow[records[row, PREVIOUS]] += flow
            for index, asked in enumerate(rows):
                near = abs(records[row, START] - records[asked, START]) <= _SAME_START
                if near and records[row, WORD] == records[asked, WORD]:
                    shares[index] += flow
            row = records[row, RIVAL]
    return np.minimum(shares / weights.sum(), 1.0)


def sentences(records: np.ndarray, links: np.ndarray, scores: np.ndarray) -> Iterator[Path]:
    """Paths with different words, best first. The search for the second starts only when it is asked for."""
    end = int(scores.argmin())
    rows = best_rows(records, links[end])
    yield Path(end, rows.tolist())

    # Backwards from the ends. A path's score is exact at every step, since its best beginning costs no more.
    seen = {(NONE, tuple(word for word in records[rows, WORD].tolist() if word >= 0))}
    table, order = records.tolist(), count()
    ends = enumerate(zip(scores.tolist(), links.tolist(), strict=True))
    queue: list[tuple[int, int, int, int, tuple[int, ...], tuple[int, ...]]] = sorted(
        (score, next(order), end, link, (), ()) for end, (score, link) in ends
    )
    for _ in range(_MOST_STEPS):
        if not queue:
            return
        score, _, end, link, later, words = heapq.heappop(queue)
        if (link, words) in seen:
            continue
        seen.add((link, words))
        if link == NONE:
            yield Path(end, list(later))
            continue
        best = table[_best_of(records, link)][SCORE]
        while link != NONE:
            record = table[link]
            said = (record[WORD], *words) if record[WORD] >= 0 else words
            step = score + record[SCORE] - best, -next(order), end, record[PREVIOUS], (link, *later), said
            heapq.heappush(queue, step)
            link = record[RIVAL]
