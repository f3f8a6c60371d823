"""The last step of compiling: a graph of HMM states gets its costs, and is laid out for the beam search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.search.state_graph import TIMELESS, expand_units
from thinvoice_server.search.unit_graph import LABEL, PAUSE, Units, expand_words
from thinvoice_server.tensors import frozen

if TYPE_CHECKING:
    from thinvoice_server.search.gates import Gates

NEVER = 1 << 28
"""The cost of what cannot happen; a few of them still add up within 32 bits."""
IN_WORD, IN_PAUSE, IN_LAST_PAUSE = range(3)
"""Where a node lies. No word can follow the last pause."""
FIRST_ARC, WORD_OR_PLACE, FINAL_COST = range(3)
TARGET, COST, TARGET_STATE = range(3)
NO_GATE = -1


class DecodingGraph(NamedTuple):
    """What the beam search walks. A node's arcs come cheapest first, and can be pruned on their own."""

    nodes: np.ndarray
    """int32 (nodes + 1, 3): FIRST_ARC, a label's word or a state's place, FINAL_COST."""
    arcs: np.ndarray
    """int32 (arcs, 3): TARGET, COST, and TARGET_STATE: an HMM state, JUNCTION or LABEL."""
    gates: np.ndarray
    """int32 (nodes,): the word that a path's history must allow for it to enter, or NO_GATE. Empty without gates."""


def spell(words: WordGraph, pronouncer: Pronouncer, hmms: HmmSet) -> list[list[Units]]:
    """Each word's pronunciations; none for one that no arc says."""
    used = set(words.word.tolist())
    return [hmms.spell(word, pronouncer(word)) if i in used else [] for i, word in enumerate(words.words)]


def decoding_graph(
    model: Model, words: WordGraph, pronunciations: Sequence[Sequence[Units]], *,
    look_ahead: np.ndarray | None = None, gates: "Gates | None" = None,
) -> DecodingGraph:  # fmt: skip
    """`look_ahead` is what each word has paid on the way to its label, where an n-gram's cost replaces that.

    With `gates`, those are the last of the words.
    """
    hmms, settings = model.hmms, model.search
    units = expand_words(words, pronunciations, hmms)
    states = expand_units(units, hmms)
    word, unit = units.nodes[states.origin, 0], units.nodes[states.origin, 1]

    entry_cost = np.zeros(len(unit), np.float32)
    says_word, says_pause = (unit == LABEL) & (word != PAUSE), (unit == LABEL) & (word == PAUSE)
    entry_cost[says_pause] = settings.pause_cost
    entry_cost[(unit >= 0) & (unit < len(hmms.pauses))] = -settings.pause_bonus
    if look_ahead is None:
        entry_cost[says_word] = settings.grammar_word_cost
    else:
        entry_cost[says_word] = settings.word_cost - settings.language_weight * look_ahead[word[says_word]]
    transition_cost = -settings.transition_weight * np.log(np.maximum(hmms.transitions.ravel(), 1e-9))
    cost = _to_cost(
        settings.language_weight * states.cost
        + np.where(states.transition == TIMELESS, 0, transition_cost[states.transition])
        + entry_cost[states.target]
    )
    order = np.argsort((states.source.astype(np.int64) << 32) + cost, kind="stable")

    nodes = np.zeros((len(unit) + 1, 3), np.int32)
    nodes[1:, FIRST_ARC] = np.cumsum(np.bincount(states.source, minlength=len(unit)))
    place = np.where(
        units.complete[states.origin], IN_LAST_PAUSE, np.where(unit < len(hmms.pauses), IN_PAUSE, IN_WORD)
    )
    nodes[:-1, WORD_OR_PLACE] = np.where(unit == LABEL, word, place)
    final_cost = np.where(states.may_end, units.final_cost[states.origin], np.inf)
    nodes[:-1, FINAL_COST] = _to_cost(settings.language_weight * final_cost)
    arcs = np.column_stack((states.target, cost, states.state[states.target]))[order]
    gate = gates.of_nodes(units)[states.origin] if gates else np.empty(0, int)
    gate_word = np.where(gate < 0, NO_GATE, len(words.words) - len(gates or ()) + gate)
    return DecodingGraph(frozen(nodes), frozen(arcs), frozen(gate_word, np.int32))


def _to_cost(nats: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(nats * COST_PER_NAT, -NEVER, NEVER)).astype(np.int32)
