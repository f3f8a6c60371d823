"""Requests, packets and results as protobuf messages, and back."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, to_frames, to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_shared.results import Alternative, Ending, Gesture, Result, Resume, Span, Tag, Word
from thinvoice_shared.v1 import recognizer_pb2 as pb


@dataclass(frozen=True)
class ModelInfo:
    """A model that a server offers."""

    name: str
    id: str
    profiles: tuple[str, ...]
    direct_thresholds: tuple[tuple[float, ...], ...] = ()


def _pronunciations(grammar: Grammar) -> Iterator[tuple[str, str]]:
    for word in sorted(grammar.pronunciations):
        for phones in grammar.pronunciations[word]:
            yield word, phones


def grammar_hash(grammar: Grammar) -> bytes:
    """Sixteen bytes that name a grammar's syntax, text and pronunciations."""
    digest = hashlib.sha256()
    for part in (grammar.syntax, grammar.text, *(part for pair in _pronunciations(grammar) for part in pair)):
        encoded = part.encode()
        digest.update(len(encoded).to_bytes(4, "big") + encoded)
    return digest.digest()[:16]


def _grammar_to_message(grammar: Grammar) -> pb.Grammar:
    return pb.Grammar(
        text=grammar.text,
        syntax=grammar.syntax.upper(),
        pronunciations=[
            pb.Pronunciation(word=word, phones=phones) for word, phones in _pronunciations(grammar)
        ],
    )


def _grammar_from_message(message: pb.Grammar) -> Grammar:
    if message.syntax not in pb.Grammar.Syntax.values():
        raise InputError(f"grammar syntax {message.syntax} is unknown: use JSGF or PHRASES")
    pronunciations: dict[str, list[str]] = {}
    for entry in message.pronunciations:
        pronunciations.setdefault(entry.word, []).append(entry.phones)
    return Grammar(
        message.text, "phrases" if message.syntax == pb.Grammar.PHRASES else "jsgf", pronunciations
    )


def request_to_message(
    request: Request, *, profile_id: str = "", resume_token: bytes = b"", by_hash: bool = False
) -> pb.RecognitionConfig:
    """With `by_hash` the grammar is named instead of sent."""
    grammar = request.grammar
    timeouts = {name: seconds for name, seconds in asdict(request.timeouts).items() if seconds is not None}
    try:
        return pb.RecognitionConfig(
            model=request.model,
            profile=request.profile,
            profile_id=profile_id,
            grammar=_grammar_to_message(grammar) if grammar and not by_hash else None,
            grammar_hash=grammar_hash(grammar) if grammar and by_hash else None,
            interim_results=request.interim_results,
            single_utterance=request.single_utterance,
            max_alternatives=request.max_alternatives,
            articulation=request.articulation,
            min_confidence=request.min_confidence,
            timeouts=pb.Timeouts(**{name: to_frames(seconds) for name, seconds in timeouts.items()}),
            resume_token=resume_token,
        )
    except (ValueError, OverflowError) as error:
        raise InputError(f"a setting of the request cannot be used: {error}") from error


def request_from_message(config: pb.RecognitionConfig) -> Request:
    """The grammar is None if the config only names it; the caller looks up `config.grammar_hash`."""
    return Request(
        model=config.model,
        profile=config.profile or Request.profile,
        grammar=_grammar_from_message(config.grammar) if config.HasField("grammar") else None,
        interim_results=config.interim_results,
        single_utterance=config.single_utterance,
        max_alternatives=config.max_alternatives or 1,
        articulation=config.articulation,
        min_confidence=config.min_confidence if config.HasField("min_confidence") else None,
        timeouts=Timeouts(
            **{field.name: to_seconds(frames) for field, frames in config.timeouts.ListFields()}
        ),
    )


def packets_to_messages(packets: Iterable[Packet], position: Frames = 0) -> list[pb.Packet]:
    """`position` is the end of the call's previous packet. Offsets that follow from it are left out."""
    messages = []
    for packet in packets:
        offset = None if packet.frame_offset == position else packet.frame_offset
        messages.append(pb.Packet(frame_offset=offset, frames=packet.frames, payload=packet.payload))
        position = packet.end
    return messages


def packets_from_messages(messages: Iterable[pb.Packet], position: Frames = 0) -> list[Packet]:
    """`position` is the end of the call's previous packet."""
    packets = []
    for message in messages:
        offset = message.frame_offset if message.HasField("frame_offset") else position
        packets.append(Packet(offset, message.frames, message.payload))
        position = offset + message.frames
    return packets


def _extent(span: Span) -> dict:
    return {"start_frame": span.start_frame, "frames": span.end_frame - span.start_frame}


def _bounds(message: pb.Result | pb.Word | pb.Tag | pb.Gesture) -> tuple[Frames, Frames]:
    return message.start_frame, message.start_frame + message.frames


def _alternative_to_message(alternative: Alternative) -> pb.Alternative:
    return pb.Alternative(
        words=[pb.Word(word=w.word, confidence=w.confidence, **_extent(w)) for w in alternative.words],
        confidence=alternative.confidence,
        tags=[pb.Tag(name=tag.name, value=tag.value, **_extent(tag)) for tag in alternative.tags],
    )


def _alternative_from_message(message: pb.Alternative) -> Alternative:
    return Alternative(
        words=tuple(Word(*_bounds(word), word.word, word.confidence) for word in message.words),
        confidence=message.confidence,
        tags=tuple(Tag(*_bounds(tag), tag.name, tag.value) for tag in message.tags),
    )


def result_to_message(result: Result) -> pb.Result:
    return pb.Result(
        alternatives=map(_alternative_to_message, result.alternatives),
        is_final=result.is_final,
        ending=result.ending.name if result.ending else None,
        resume=pb.Resume(token=result.resume.token, frame=result.resume.frame) if result.resume else None,
        articulation=[
            pb.Track(feature=feature, gestures=[pb.Gesture(value=g.value, **_extent(g)) for g in gestures])
            for feature, gestures in result.articulation.items()
        ],
        **_extent(result),
    )


def result_from_message(message: pb.Result) -> Result:
    """Confidences come back rounded to 32-bit floats."""
    return Result(
        *_bounds(message),
        alternatives=tuple(map(_alternative_from_message, message.alternatives)),
        ending=Ending[pb.Ending.Name(message.ending)] if message.is_final else None,
        articulation={
            track.feature: tuple(Gesture(*_bounds(gesture), gesture.value) for gesture in track.gestures)
            for track in message.articulation
        },
        resume=Resume(message.resume.token, message.resume.frame) if message.HasField("resume") else None,
    )


def model_to_message(model: ModelInfo) -> pb.Model:
    thresholds = [pb.Thresholds(values=row) for row in model.direct_thresholds]
    return pb.Model(name=model.name, id=model.id, profiles=model.profiles, direct_thresholds=thresholds)


def model_from_message(message: pb.Model) -> ModelInfo:
    thresholds = tuple(tuple(row.values) for row in message.direct_thresholds)
    return ModelInfo(message.name, message.id, tuple(message.profiles), thresholds)
