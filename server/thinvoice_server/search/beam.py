"""The beam search: token passing over a decoding graph, one frame at a time, in integers.

A *token* is the best path to one node with one history. The history is the n-gram model's state, or for
a grammar the last word, so that paths through different words stay apart until the lattice has both.

Besides its score a token sums two *misfits*: how much worse than the frame's best state its states fit the
sound, and how much worse than the articulatory network's free choice they fit the gestures. Speech outside
the grammar is known by them.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinvoice_server.language import ngram as ngrams
from thinvoice_server.search import lattice
from thinvoice_server.search.decoding_graph import (
    COST,
    FINAL_COST,
    FIRST_ARC,
    IN_LAST_PAUSE,
    IN_WORD,
    NEVER,
    NO_GATE,
    TARGET,
    TARGET_STATE,
    WORD_OR_PLACE,
    DecodingGraph,
)  # fmt: skip
from thinvoice_server.search.lattice import NONE
from thinvoice_server.search.unit_graph import JUNCTION, LABEL, PAUSE

NODE, HISTORY, SCORE, LINK, START, ONSET, ACOUSTIC, ARTICULATORY, ACOUSTIC_AT_START, ARTICULATORY_AT_START = (
    range(10)
)
"""A token. LINK is its latest group of records, START the frame of its latest junction, and ONSET that of its
first word, or NONE. The best token's SCORE is zero."""
TOKEN_FIELDS = 10

GOES_ON, NO_INPUT, COMPLETE, INCOMPLETE, MAXIMUM = range(5)

_BINS = 64
_UNSEEN = np.int32(-1)


class Limits(NamedTuple):
    """Beams are costs, and times are frames."""

    beam: int
    word_beam_share: int
    """In sixteenths."""
    lattice_beam: int
    most_tokens: int
    language_weight: float
    """Cost for each nat of the n-gram model."""
    articulation_weight: int
    """In sixteenths."""
    step: int
    complete: int
    incomplete: int
    maximum: int
    breath: int
    """Near the maximum, a pause this long ends dictation, so that no word is cut in two."""


@njit(cache=True, nogil=True)
def search(
    graph: DecodingGraph, tables: ngrams.Tables | None, limits: Limits, tokens: np.ndarray, records: np.ndarray,
    now: int, wordless_end: int, costs: np.ndarray, gesture_costs: np.ndarray, gesture_of_state: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int, int]:  # fmt: skip
    """Take rows of `costs` (steps, states) and `gesture_costs` (steps, gestures) until they or the utterance end.

    `now` is the first row's frame. Gives the tokens, best first; the records that they reach; the
    rows taken; and the ending.
    """
    room = 4 * limits.most_tokens + 1024
    # Tokens for the next frame, then at junctions, then at labels; `slots` finds them by node and history.
    made = np.empty((3 * room, TOKEN_FIELDS), np.int32)
    slot_of = np.empty(3 * room, np.int32)
    slots = np.full(_table_size(room), _UNSEEN, np.int32)
    current = np.empty((room, TOKEN_FIELDS), np.int32)
    alive = len(tokens)
    for index in range(alive):
        _copy(tokens, index, current, index)
    misfit = np.empty(costs.shape[1], np.int32)
    ending, taken, used = GOES_ON, 0, len(records)
    records = _with_room(records, used, 4 * room)
    while taken < len(costs) and ending == GOES_ON:
        if used + room > len(records):
            used = lattice.collect(records, used, current[:alive, LINK], limits.lattice_beam)
            records = _with_room(records, used, 4 * room)
        _subtract_best(costs[taken], misfit)
        count, used = _pass_tokens(
            graph, tables, limits, current[:alive], made, slots, slot_of, records, used, now,
            misfit, gesture_costs[taken], gesture_of_state,
        )  # fmt: skip
        if count:  # else every path is at a dead end, and they wait
            alive = _prune(made[:count], current, limits)
        now += limits.step
        taken += 1
        ending = _ending(graph, limits, current[0], now, wordless_end)
    used = lattice.collect(records, used, current[:alive, LINK], limits.lattice_beam)
    return current[:alive].copy(), records[:used].copy(), taken, ending


# It allocates nothing, and counting references would double its time.
@njit(cache=True, nogil=True, _nrt=False)
def _pass_tokens(
    graph: DecodingGraph, tables: ngrams.Tables | None, limits: Limits, current: np.ndarray, made: np.ndarray,
    slots: np.ndarray, slot_of: np.ndarray, records: np.ndarray, used: int, now: int,
    misfit: np.ndarray, gesture_cost: np.ndarray, gesture_of_state: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Follow the arcs of the current tokens, then of those that reach junctions, then labels."""
    nodes, arcs, gates = graph
    room = len(made) // 3
    in_states, at_junctions, at_labels = 0, room, 2 * room
    beam = _next_beam(current, limits)
    cutoff, word_cutoff = NEVER, beam * limits.word_beam_share >> 4
    last_record = used + room
    for phase in range(3):
        source = current if phase == 0 else made
        first = phase * room
        stop = len(current) if phase == 0 else at_junctions if phase == 1 else at_labels
        for index in range(np.uintp(first), np.uintp(stop)):
            node, before = np.uint32(source[index, NODE]), source[index, SCORE]
            for arc in range(np.uint32(nodes[node, FIRST_ARC]), np.uint32(nodes[node + 1, FIRST_ARC])):
                score = before + arcs[arc, COST]
                if score > cutoff:
                    break
                target, history = np.uint32(arcs[arc, TARGET]), source[index, HISTORY]
                state = arcs[arc, TARGET_STATE]
                word = acoustic = articulatory = 0
                if state >= 0:
                    acoustic = misfit[np.uint32(state)]
                    articulatory = gesture_cost[gesture_of_state[np.uint32(state)]]
                    score += acoustic + (articulatory * limits.articulation_weight >> 4)
                    if score > cutoff:
                        continue
                    if (
                        tables is not None
                        and len(gates)
                        and _is_shut(tables, history, gates[node], gates[target])
                    ):
                        continue
                    cutoff = min(cutoff, score + beam)
                    fresh = in_states
                elif state == JUNCTION:
                    if score > word_cutoff:
                        continue
                    fresh = at_junctions
                else:
                    word = nodes[target, WORD_OR_PLACE]
                    if word != PAUSE:
                        if tables is None:
                            history = word
                        else:
                            nats, history = ngrams.advance(tables, history, word)
                            score += np.int64(nats * limits.language_weight)
                    if score > cutoff or used == last_record:
                        continue
                    fresh = at_labels

                slot = _find(slots, made, target, history)
                token = slots[slot]
                rival = NONE
                if token == _UNSEEN:
                    if fresh == (room if state >= 0 else 2 * room if state == JUNCTION else 3 * room) - 1:
                        continue
                    token, better = fresh, True
                    slots[slot], slot_of[token] = token, slot
                    in_states += state >= 0
                    at_junctions += state == JUNCTION
                    at_labels += state == LABEL
                else:
                    rival, better = made[token, LINK], score < made[token, SCORE]
                if better:
                    row = np.uintp(token)
                    _copy(source, index, made, row)
                    made[row, NODE], made[row, HISTORY], made[row, SCORE] = target, history, score
                    made[row, ACOUSTIC] += acoustic
                    made[row, ARTICULATORY] += articulatory
                    if state == JUNCTION:
                        made[row, START] = now
                        made[row, ACOUSTIC_AT_START] = made[row, ACOUSTIC]
                        made[row, ARTICULATORY_AT_START] = made[row, ARTICULATORY]
                    elif state == LABEL and word != PAUSE and made[row, ONSET] == NONE:
                        made[row, ONSET] = made[row, START]
                if state == LABEL and score <= made[token, SCORE] + limits.lattice_beam:
                    _record(records, used, source, index, word, score, rival)
                    made[token, LINK] = used
                    used += 1
    for first, stop in ((0, in_states), (room, at_junctions), (2 * room, at_labels)):
        for token in range(first, stop):
            slots[slot_of[token]] = _UNSEEN
    return in_states, used


@njit(cache=True, nogil=True, inline="always")
def _is_shut(tables: ngrams.Tables, history: int, passed: int, ahead: int) -> bool:
    """Whether a path comes to a new gate, which its history does not allow."""
    if ahead == NO_GATE or ahead == passed:  # noqa: SIM109 (Numba cannot search a tuple of mixed types)
        return False
    return ngrams.advance(tables, history, ahead)[0] > 0


@njit(cache=True, nogil=True, inline="always")
def _next_beam(current: np.ndarray, limits: Limits) -> int:
    """When tokens are crowded, little wider than they spread now: most of what lies beyond would be pruned."""
    spread = 0
    for index in range(len(current)):
        spread = max(spread, current[index, SCORE])
    free = max(limits.most_tokens // 16, limits.most_tokens - 2 * len(current))
    return min(limits.beam, spread + 1 + limits.beam * free // limits.most_tokens)


@njit(cache=True, nogil=True, inline="always")
def _copy(source: np.ndarray, index: int, target: np.ndarray, row: int) -> None:
    for field in range(TOKEN_FIELDS):
        target[row, field] = source[index, field]


@njit(cache=True, nogil=True, inline="always")
def _record(
    records: np.ndarray, row: int, tokens: np.ndarray, index: int, word: int, score: int, rival: int
) -> None:
    records[row, lattice.WORD], records[row, lattice.SCORE], records[row, lattice.RIVAL] = word, score, rival
    records[row, lattice.START], records[row, lattice.PREVIOUS] = tokens[index, START], tokens[index, LINK]
    records[row, lattice.ACOUSTIC] = tokens[index, ACOUSTIC_AT_START]
    records[row, lattice.ARTICULATORY] = tokens[index, ARTICULATORY_AT_START]


@njit(cache=True, nogil=True)
def _table_size(room: int) -> int:
    """A power of two with more slots than tokens can be made."""
    size = 1024
    while size <= 3 * room:
        size *= 2
    return size


@njit(cache=True, nogil=True, inline="always")
def _find(slots: np.ndarray, tokens: np.ndarray, node: int, history: int) -> np.uintp:
    """The slot that holds this token, or the free one that would: open addressing."""
    mask = np.uintp(len(slots) - 1)
    slot = np.uintp(np.int64(node) * 0x9E3779B1 + np.int64(history) * 0x85EBCA77 >> 12) & mask
    while slots[slot] != _UNSEEN:
        token = np.uint32(slots[slot])
        if tokens[token, NODE] == node and tokens[token, HISTORY] == history:
            break
        slot = (slot + np.uintp(1)) & mask
    return slot


@njit(cache=True, nogil=True)
def _subtract_best(costs: np.ndarray, misfit: np.ndarray) -> None:
    best = costs[0]
    for state in range(len(costs)):
        best = min(best, costs[state])
    for state in range(len(costs)):
        misfit[state] = costs[state] - best


@njit(cache=True, nogil=True)
def _prune(made: np.ndarray, kept: np.ndarray, limits: Limits) -> int:
    """Keep the tokens inside the beam, narrowed by a histogram if they are too many, with the best first."""
    best = 0
    for index in range(len(made)):
        if made[index, SCORE] < made[best, SCORE]:
            best = index
    floor, beam = made[best, SCORE], limits.beam
    if len(made) > limits.most_tokens:
        width = beam // _BINS + 1
        histogram = np.zeros(_BINS + 1, np.int32)
        for index in range(len(made)):
            histogram[min(int((made[index, SCORE] - floor) * (1 / width)), _BINS)] += 1
        bins = total = 0
        while bins < _BINS and total < limits.most_tokens:
            total += histogram[bins]
            bins += 1
        beam = min(beam, bins * width - 1)
    _copy(made, best, kept, 0)
    kept[0, SCORE] = 0
    alive = 1
    for index in range(len(made)):
        _copy(made, index, kept, np.uintp(alive))
        kept[alive, SCORE] -= floor
        alive += (made[index, SCORE] - floor <= beam) & (index != best)
    return alive


@njit(cache=True, nogil=True)
def _with_room(records: np.ndarray, used: int, room: int) -> np.ndarray:
    larger = np.empty((used + room, lattice.RECORD_FIELDS), np.int32)
    for row in range(used):
        for field in range(lattice.RECORD_FIELDS):
            larger[row, field] = records[row, field]
    return larger


@njit(cache=True, nogil=True)
def deadline(
    graph: DecodingGraph, limits: Limits, best: np.ndarray, silent_from: int, wordless_end: int
) -> tuple:
    """The frame at which the utterance will end, and how, if nothing more is said.

    All is read from the best token: whether it has passed a word, since when it has been in a pause, and
    whether the grammar lets anything follow. If it is inside a word, the silence counts from `silent_from`.
    """
    if best[ONSET] == NONE:
        return wordless_end, NO_INPUT
    place = graph.nodes[best[NODE], WORD_OR_PLACE]
    silent_from = silent_from if place == IN_WORD else best[START]
    frame, ending = silent_from + limits.incomplete, INCOMPLETE
    if place == IN_LAST_PAUSE:
        frame, ending = silent_from + limits.complete, COMPLETE
    longest = best[ONSET] + limits.maximum
    longest = min(longest, max(silent_from + limits.breath, longest - limits.maximum // 6))
    return (frame, ending) if frame <= longest else (longest, MAXIMUM)


@njit(cache=True, nogil=True, inline="always")
def _ending(graph: DecodingGraph, limits: Limits, best: np.ndarray, now: int, wordless_end: int) -> int:
    frame, ending = deadline(graph, limits, best, now + 1, wordless_end)
    # A path that has just left the first pause has not passed its word's label yet.
    begun = ending == NO_INPUT and graph.nodes[best[NODE], WORD_OR_PLACE] == IN_WORD
    return ending if frame <= now and not begun else GOES_ON


@njit(cache=True, nogil=True)
def final_scores(
    graph: DecodingGraph, tables: ngrams.Tables | None, end: int, limits: Limits, tokens: np.ndarray
) -> np.ndarray:
    """Each token's score if the sentence ends here; NEVER or more where it cannot."""
    scores = np.empty(len(tokens), np.int64)
    for index in range(len(tokens)):
        scores[index] = tokens[index, SCORE] + graph.nodes[tokens[index, NODE], FINAL_COST]
        if tables is not None and scores[index] < NEVER:
            scores[index] += np.int64(
                ngrams.advance(tables, tokens[index, HISTORY], end)[0] * limits.language_weight
            )
    return scores
