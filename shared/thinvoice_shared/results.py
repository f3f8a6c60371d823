"""What the recogniser answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from thinvoice_shared.frames import Frames, Seconds, to_seconds


@dataclass(frozen=True)
class Span:
    """Frames `start_frame` up to `end_frame`, counted from the start of the stream."""

    start_frame: Frames
    end_frame: Frames

    @property
    def start(self) -> Seconds:
        return to_seconds(self.start_frame)

    @property
    def end(self) -> Seconds:
        return to_seconds(self.end_frame)


@dataclass(frozen=True)
class Word(Span):
    word: str
    confidence: float


@dataclass(frozen=True)
class Tag(Span):
    """A JSGF tag, with the words that its item matched."""

    name: str
    value: str


@dataclass(frozen=True)
class Gesture(Span):
    """A stretch over which one articulatory feature holds one value."""

    value: str


@dataclass(frozen=True)
class Alternative:
    words: tuple[Word, ...]
    confidence: float
    tags: tuple[Tag, ...] = ()

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)

    @property
    def slots(self) -> dict[str, str]:
        """The last value of each tag."""
        return {tag.name: tag.value for tag in self.tags}


class Ending(Enum):
    """Why an utterance ended: one of the request's time-outs, or the end of the audio."""

    NO_INPUT = "no_input"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    MAXIMUM = "maximum"
    END_OF_STREAM = "end_of_stream"


@dataclass(frozen=True)
class Resume:
    """How to go on after a final on any replica: send `token`, then each packet that ends after `frame`."""

    token: bytes
    frame: Frames


@dataclass(frozen=True)
class Result(Span):
    """One utterance, or the words so far of one that has no `ending` yet.

    A final without alternatives is a no-match.
    """

    alternatives: tuple[Alternative, ...] = ()
    ending: Ending | None = None
    articulation: Mapping[str, tuple[Gesture, ...]] = field(default_factory=dict)
    resume: Resume | None = None

    @property
    def is_final(self) -> bool:
        return self.ending is not None

    @property
    def matched(self) -> bool:
        return bool(self.alternatives)

    @property
    def text(self) -> str:
        return self.alternatives[0].text if self.alternatives else ""

    @property
    def slots(self) -> dict[str, str]:
        return self.alternatives[0].slots if self.alternatives else {}
