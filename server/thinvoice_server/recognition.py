"""Packets in, results out, for many streams at once. This is all that the service and the evaluation call.

Each stream turns its packets into observations; one call scores those of several streams together; each
stream then searches its own rows. Results do not depend on how packets fall into calls or batches.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from thinvoice_server.language.word_graph import WordGraph
from thinvoice_server.model import Model
from thinvoice_server.observer import Observer, Stretch
from thinvoice_server.resume_token import ResumeToken
from thinvoice_server.search.alternatives import EVEN_ODDS, alternatives_of
from thinvoice_server.search.compiler import Language, compile_language, compile_words
from thinvoice_server.search.decoder import Decoder, decode
from thinvoice_server.search.decoding_graph import NEVER
from thinvoice_shared import jit
from thinvoice_shared.codec import PACKET_FRAMES, STATICS
from thinvoice_shared.errors import InputError, LimitError, ModelError, ThinvoiceError
from thinvoice_shared.frames import Frames, Seconds, to_frames
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request
from thinvoice_shared.results import Alternative, Ending, Result, Word

MOST_ALTERNATIVES = 30
LONGEST_TIMEOUT: Seconds = 600
_BATCH_STEPS = 192
"""Enough to share the cost of reading the tables, while the batch's costs still fit in the cache."""


class Stream:
    """One caller's packets, and the utterance that they are in."""

    def __init__(self, model: Model, language: Language, request: Request, resume_token: bytes = b"") -> None:
        _check(request, model)
        self.model, self._language, self._request = model, language, request
        self.finished = False
        self._token = ResumeToken(model.id[:8])
        self.resumed_cold = False
        if resume_token:
            token = ResumeToken.unpack(resume_token)
            self.resumed_cold = token.model_id != self._token.model_id
            self._token = replace(token, model_id=self._token.model_id)
        self._observer = Observer(model.codec(request.profile), model.network, self._token.replay_from)
        self._begin()

    @property
    def position(self) -> Frames:
        return self._observer.position

    @property
    def backlog(self) -> Frames:
        return self._observer.backlog

    @property
    def ready(self) -> bool:
        return not self.finished and (self._observer.waiting or self._observer.closed)

    def push(self, *packets: Packet) -> None:
        for packet in packets:
            self._observer.push(packet)

    def close(self) -> None:
        self._observer.closed = True

    def _begin(self) -> None:
        timeouts, start = self._request.timeouts, self._token.search_from
        self._decoder = Decoder(self.model, self._language, timeouts, start)
        self._partial: tuple[str, ...] = ()
        self._wordless_left = to_frames(timeouts.maximum)
        """Sound without words ends an utterance too, or the client could never let go of its packets."""
        waits = timeouts.no_input is not None and self._token.expects_input
        self._no_input_end = start + to_frames(timeouts.no_input or 0) if waits else None

    def _search(self, stretches: list[Stretch], costs: np.ndarray) -> list[Result]:
        results: list[Result] = []
        for stretch in stretches:
            if stretch.observations is None:
                results += self._wait(stretch.frame)
            else:
                results += self._hear(stretch, stretch.observations, costs[: len(stretch.observations)])
                costs = costs[len(stretch.observations) :]
        if self._observer.closed and not self._observer.waiting and not self.finished:
            if self._decoder.heard_words or self._matches_faintly():
                self._decoder.now = min(self._decoder.now, self.position)
                results.append(self._finish(Ending.END_OF_STREAM, self.position, self.position))
            self.finished = True
        if self._request.interim_results and not self.finished and stretches:
            results += self._changed_partial()
        return results

    def _hear(self, stretch: Stretch, observations: np.ndarray, costs: np.ndarray) -> Iterator[Result]:
        network = self.model.network
        while not self.finished:
            done = max(0, -((stretch.frame - self._token.search_from) // network.step))
            if done >= len(costs):
                return
            frame = stretch.frame + done * network.step
            wordless_end = frame + self._wordless_left
            if self._no_input_end is not None:
                wordless_end = min(wordless_end, self._no_input_end)
            ending = self._decoder.feed(frame, observations[done:], costs[done:], wordless_end)
            now = self._decoder.now
            self._wordless_left -= now - frame
            if ending is None:
                return
            yield self._finish(ending, stretch.run_start + network.replay_from(now - stretch.run_start), now)

    def _wait(self, until: Frames) -> Iterator[Result]:
        """Time-outs fall where they would in searched silence, however the client splits its counts."""
        while not self.finished:
            if self._decoder.heard_words:
                frame, ending = self._decoder.deadline(self._decoder.origin + NEVER)
            elif self._matches_faintly():
                frame, ending = min(self._decoder.now, until), Ending.COMPLETE
            elif self._no_input_end is not None and self._no_input_end <= until:
                frame, ending = max(self._no_input_end, self._decoder.now), Ending.NO_INPUT
            else:  # nothing is lost by starting afresh, and frame numbers stay small
                origin = max(until, self._token.search_from)
                self._decoder = Decoder(self.model, self._language, self._request.timeouts, origin)
                return
            if frame > until:
                return
            yield self._finish(ending, frame, frame)

    def _matches_faintly(self) -> bool:
        """In loud noise a short command may stay just behind the path that heard nothing. Its confidence decides."""
        if self._language.is_dictation or self._decoder.now == self._decoder.origin:
            return False
        return any(each.confidence >= EVEN_ODDS for each in self._alternatives())

    def _finish(self, ending: Ending, replay_from: Frames, end: Frames) -> Result:
        start, tracker = self._token.search_from, self._decoder.tracker
        alternatives = () if ending is Ending.NO_INPUT else self._alternatives()
        tracks = tracker.tracks(self._decoder.now) if tracker and self._request.articulation else {}
        self._token = ResumeToken(self._token.model_id, replay_from, end, ending is not Ending.NO_INPUT)
        self.finished = self._request.single_utterance
        self._begin()
        return Result(start, end, alternatives, ending, tracks, self._token.pack())

    def _alternatives(self) -> tuple[Alternative, ...]:
        return alternatives_of(
            self._decoder.hypotheses(), self.model.calibration, self._language, self._request
        )

    def _changed_partial(self) -> list[Result]:
        heard = self._decoder.best_so_far().words
        said = tuple(each.word for each in heard)
        if not said or said == self._partial:
            return []
        self._partial = said
        words = tuple(Word(each.start, each.end, each.word, 0.0) for each in heard)
        return [Result(self._token.search_from, self._decoder.now, (Alternative(words, 0.0),))]


def advance(streams: Sequence[Stream], budget: Frames = 512) -> list[list[Result] | ThinvoiceError]:
    """Consume about `budget` frames of each stream of one model. An error ends its own stream alone."""
    outcomes: list[list[Result] | ThinvoiceError] = [[] for _ in streams]
    batch: list[tuple[int, list[Stretch], int]] = []
    observations: list[np.ndarray] = []
    steps = 0
    for index, stream in enumerate(streams):
        try:
            stretches = stream._observer.take(budget) if stream.ready else []
            batch.append((index, stretches, steps))
            observations += [each.observations for each in stretches if each.observations is not None]
            steps = sum(map(len, observations))
        except ThinvoiceError as error:
            stream.finished, outcomes[index] = True, error
        if steps >= _BATCH_STEPS or index == len(streams) - 1:
            costs = stream.model.costs(np.concatenate(observations)) if steps else np.empty((0, 0), np.int16)
            for member, stretches, first in batch:
                try:
                    outcomes[member] = streams[member]._search(stretches, costs[first:])
                except ThinvoiceError as error:
                    streams[member].finished, outcomes[member] = True, error
            batch, observations, steps = [], [], 0
    return outcomes


def drain(streams: Sequence[Stream]) -> list[list[Result]]:
    """The finals of all that each stream has been given so far. The first error is raised."""
    finals: dict[Stream, list[Result]] = {stream: [] for stream in streams}
    while ready := [stream for stream in streams if stream.ready]:
        for stream, outcome in zip(ready, advance(ready), strict=True):
            if isinstance(outcome, ThinvoiceError):
                raise outcome
            finals[stream] += [result for result in outcome if result.is_final]
    return list(finals.values())


def recognise(model: Model, language: Language, request: Request, packets: Iterable[Packet]) -> list[Result]:
    """The finals of one whole stream, decoded alone."""
    stream = Stream(model, language, request)
    stream.push(*packets)
    stream.close()
    return drain([stream])[0]


def warm_up(model: Model, *, dictation: bool = True) -> None:
    """Compile, or load from Numba's cache, the kernels that this model's streams run."""
    jit.accelerate()
    languages = [compile_words(model, WordGraph.sequence([]))]
    if dictation and model.ngram:
        languages.append(compile_language(model))
    profile = model.codec(model.profiles[0])
    statics = profile.decode(profile.encode(np.zeros((PACKET_FRAMES, STATICS))))
    for language in languages:
        decoder = decode(model, language, statics)
        decoder.deadline(0)
        list(decoder.hypotheses())


def _check(request: Request, model: Model) -> None:
    timeouts = request.timeouts
    for name, seconds in vars(timeouts).items():
        if seconds is not None and not 0.01 <= seconds <= LONGEST_TIMEOUT:
            raise InputError(
                f"the {name} time-out must be from 0.01 to {LONGEST_TIMEOUT} seconds, not {seconds}"
            )
    if request.max_alternatives > MOST_ALTERNATIVES:
        raise LimitError(f"at most {MOST_ALTERNATIVES} alternatives can be asked for")
    if request.min_confidence is not None and not 0 <= request.min_confidence <= 1:
        raise InputError(f"the least confidence must be from 0 to 1, not {request.min_confidence}")
    if request.articulation and model.articulation is None:
        raise ModelError(f"the model {model.name!r} has no articulatory network; use one of triphones")
