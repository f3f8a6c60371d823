"""What a caller asks of the recogniser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from thinvoice_shared.frames import Seconds


@dataclass(frozen=True)
class Grammar:
    """What may be said: a JSGF grammar, or phrases, one a line.

    >>> Grammar("call zoey\\nhang up", "phrases", pronunciations={"zoey": ["Z OW IY"]}).syntax
    'phrases'
    """

    text: str
    syntax: Literal["jsgf", "phrases"] = "jsgf"
    pronunciations: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Timeouts:
    """When an utterance ends."""

    no_input: Seconds | None = None
    """Silence before any speech. None waits for ever."""
    complete: Seconds = 0.4
    """Silence after a sentence of the grammar that nothing can follow."""
    incomplete: Seconds = 1.2
    """Silence after words that more could follow, as in all dictation."""
    maximum: Seconds = 30.0
    """Length of an utterance from its first word."""


@dataclass(frozen=True)
class Request:
    """The settings of one stream."""

    model: str = ""
    """Empty for the server's first model."""
    profile: str = "standard"
    grammar: Grammar | None = None
    """None for the model's own language: dictation, or a loop over a word model's words."""
    interim_results: bool = False
    single_utterance: bool = False
    max_alternatives: int = 1
    articulation: bool = False
    """Return the six articulatory tracks with each final."""
    min_confidence: float | None = None
    """A grammar's best sentence is a no-match below this. None takes the model's threshold."""
    timeouts: Timeouts = Timeouts()
