"""One item of a corpus, and what can be wrong with one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds

PIPES_REFUSED = "comes from a shell command; if you trust it, pass --run-pipes"


@dataclass(frozen=True, slots=True)
class Utterance:
    """A stretch of one recording, with what is known of it."""

    id: str
    speaker: str
    """The utterance's own id where the corpus names no speakers."""
    words: tuple[str, ...] | None
    """Normalised. None without a transcript; empty where nothing is said."""
    audio: Path
    """The recording, or with a `command` the folder to run it in."""
    start: Seconds = 0.0
    end: Seconds | None = None
    """None for the end of the recording."""
    slots: tuple[tuple[str, str], ...] | None = None
    """The names and values that a grammar's tags should return."""
    command: str | None = None
    """A shell command that writes the recording to its standard output."""
    channel: int | None = None
    """The channel that holds the speech, from 0. None mixes them all."""


def vocabulary(utterances: Iterable[Utterance]) -> list[str]:
    """The words of their transcripts, sorted."""
    return sorted({word for each in utterances for word in each.words or ()})


@dataclass(frozen=True, slots=True)
class Problem:
    """A bad item: an utterance's id or a file and line, and what is wrong there."""

    item: str
    cause: str

    def __str__(self) -> str:
        return f"{self.item}: {self.cause}"


Report: TypeAlias = Callable[[Problem], None]
"""Told of each bad item. If it returns, the item is left out and the work goes on."""


def ignore(problem: Problem) -> None:
    """The `Report` that leaves bad items out without a word."""


def refuse(problem: Problem) -> None:
    """The `Report` that stops at the first bad item."""
    raise InputError(str(problem))
