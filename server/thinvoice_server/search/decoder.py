"""The search for one utterance, for a grammar, for dictation or for a known transcript.

An utterance ends at the first of these, all read from the best path so far:

    NO_INPUT    it holds no word, and the caller's deadline has come
    COMPLETE    it has paused for `Timeouts.complete` after a sentence that nothing can follow
    INCOMPLETE  it has paused for `Timeouts.incomplete`
    MAXIMUM     its first word began `Timeouts.maximum` ago. Dictation takes a breath in the last sixth instead
"""

from collections.abc import Iterator

import numpy as np

from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.model import Model
from thinvoice_server.search import beam, lattice
from thinvoice_server.search.compiler import Language
from thinvoice_server.search.confidence import HeardWord, Hypothesis
from thinvoice_server.search.decoding_graph import NEVER
from thinvoice_server.search.lattice import NONE
from thinvoice_server.search.unit_graph import PAUSE
from thinvoice_server.tensors import frozen
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_shared.request import Timeouts
from thinvoice_shared.results import Ending

_BREATH: Frames = 12
_LATTICE_BEAM = 7
"""In nats of probability: a rival a thousand times less likely changes no confidence."""
_ENDINGS = {
    beam.NO_INPUT: Ending.NO_INPUT,
    beam.COMPLETE: Ending.COMPLETE,
    beam.INCOMPLETE: Ending.INCOMPLETE,
    beam.MAXIMUM: Ending.MAXIMUM,
}


class Decoder:
    """Frames count from the start of the stream; the utterance starts at `origin`. No time-outs never end it."""

    def __init__(
        self, model: Model, language: Language, timeouts: Timeouts | None = None, origin: Frames = 0
    ) -> None:
        self.origin = self.now = origin
        self._language = language
        self._limits = _limits(model, language, timeouts)
        self._tables = language.ngram.tables if language.ngram else None
        self._gesture_of_state = model.gesture_of_state
        self._records = np.empty((0, lattice.RECORD_FIELDS), np.int32)
        self._tokens = np.zeros((1, beam.TOKEN_FIELDS), np.int32)
        self._tokens[0, [beam.HISTORY, beam.LINK, beam.ONSET]] = (
            language.ngram.start if language.ngram else NONE,
            NONE,
            NONE,
        )
        self.tracker = model.articulation.tracker(model.network.step) if model.articulation else None

    @property
    def heard_words(self) -> bool:
        return bool(self._tokens[0, beam.ONSET] != NONE)

    def feed(
        self, frame: Frames, observations: np.ndarray, costs: np.ndarray, wordless_end: Frames = NEVER
    ) -> Ending | None:
        """Search the steps that start at `frame`, and move `now` past them, or to the utterance's end."""
        gesture_costs = (
            self.tracker.feed(frame, observations) if self.tracker else np.zeros((len(costs), 1), np.int32)
        )
        self._tokens, self._records, taken, ending = beam.search(
            self._language.graph, self._tables, self._limits, self._tokens, self._records, frame - self.origin,
            wordless_end - self.origin, frozen(costs), frozen(gesture_costs), self._gesture_of_state,
        )  # fmt: skip
        self.now = frame + taken * self._limits.step
        return _ENDINGS.get(ending)

    def deadline(self, wordless_end: Frames) -> tuple[Frames, Ending]:
        """When and how the utterance ends if there is only silence from `now` on."""
        times = self.now - self.origin, wordless_end - self.origin
        frame, ending = beam.deadline(self._language.graph, self._limits, self._tokens[0], *times)
        return max(self.now, self.origin + frame), _ENDINGS[ending]

    def best_so_far(self) -> Hypothesis:
        """The best path's words, whether or not they make a sentence, with no posteriors."""
        rows = lattice.best_rows(self._records, self._tokens[0, beam.LINK]).tolist()
        return self._read(self._tokens[0], rows, [1.0] * len(rows), 0)

    def hypotheses(self) -> Iterator[Hypothesis]:
        """Whole sentences with different words, best first. One of them may be empty."""
        ngram = self._language.ngram
        end = ngram.end if ngram else NONE
        scores = beam.final_scores(self._language.graph, self._tables, end, self._limits, self._tokens)
        ends = np.flatnonzero(scores < NEVER // 2)
        if not len(ends):
            if self._language.is_dictation:  # cut in the middle of a word
                ends, scores = np.array([0]), np.zeros(1, np.int64)
            else:
                return
        links, scores = self._tokens[ends, beam.LINK], scores[ends]
        for path in lattice.sentences(self._records, links, scores):
            rows = np.array(path.rows, np.int64)
            posteriors = lattice.posteriors(self._records, links, scores, rows, self._limits.language_weight)
            token = self._tokens[ends[path.end]]
            yield self._read(token, path.rows, posteriors.tolist(), int(token[beam.SCORE]))

    def _read(
        self, token: np.ndarray, rows: list[int], posteriors: list[float], shortfall: int
    ) -> Hypothesis:
        """A word ends where the next record starts, and its misfits are what the path gained in between."""
        marks = self._records[rows][:, [lattice.START, lattice.ACOUSTIC, lattice.ARTICULATORY]].tolist()
        if marks and marks[-1][0] < token[beam.START]:  # inside a word that has no label yet
            marks.append(token[[beam.START, beam.ACOUSTIC_AT_START, beam.ARTICULATORY_AT_START]].tolist())
        else:
            marks.append([self.now - self.origin, int(token[beam.ACOUSTIC]), int(token[beam.ARTICULATORY])])
        words, pause_misfit = [], 0.0
        said = self._records[rows, lattice.WORD].tolist()
        for word, posterior, start, end in zip(said, posteriors, marks, marks[1:], strict=False):
            acoustic, articulatory = (
                max(0, end[1] - start[1]) / COST_PER_NAT,
                (end[2] - start[2]) / COST_PER_NAT,
            )
            if word == PAUSE:
                pause_misfit += acoustic
            else:
                times = self.origin + start[0], self.origin + end[0]
                words.append(HeardWord(self._language.words[word], *times, posterior, acoustic, articulatory))
        return Hypothesis(tuple(words), pause_misfit, shortfall / COST_PER_NAT)


def decode(model: Model, language: Language, statics: np.ndarray) -> Decoder:
    """Search one whole run of features as one utterance."""
    decoder = Decoder(model, language)
    observations = model.network(statics)
    for first in range(0, len(observations), 512):
        steps = observations[first : first + 512]
        decoder.feed(decoder.now, steps, model.costs(steps))
    return decoder


def _limits(model: Model, language: Language, timeouts: Timeouts | None) -> beam.Limits:
    settings = model.search
    width = (settings.beam if language.is_dictation else settings.grammar_beam) * COST_PER_NAT
    language_weight = float(settings.language_weight * COST_PER_NAT)
    return beam.Limits(
        beam=round(width),
        word_beam_share=round(16 * settings.word_beam_share) if language.is_dictation else 16,
        lattice_beam=round(_LATTICE_BEAM * language_weight),
        most_tokens=settings.most_tokens,
        language_weight=language_weight,
        articulation_weight=round(16 * settings.articulation_weight),
        step=model.network.step,
        complete=to_frames(timeouts.complete) if timeouts else NEVER,
        incomplete=to_frames(timeouts.incomplete) if timeouts else NEVER,
        maximum=to_frames(timeouts.maximum) if timeouts else NEVER,
        breath=_BREATH if language.is_dictation else NEVER,
    )
