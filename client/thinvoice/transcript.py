"""The results of one input as JSON and as subtitles."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames
from thinvoice_shared.results import Alternative, Result, Span, Word

_CUE_CHARACTERS = 42  # one line, by broadcasters' custom
_CUE_PAUSE: Frames = 100


def _times(span: Span) -> dict[str, float]:
    return {"start": span.start, "end": span.end}


def _words(alternative: Alternative) -> list[dict[str, Any]]:
    return [{"word": w.word, **_times(w), "confidence": round(w.confidence, 3)} for w in alternative.words]


def describe(results: Sequence[Result]) -> dict[str, Any]:
    """The matched utterances joined in order. The confidence is that of the least certain one."""
    best = [result.alternatives[0] for result in results if result.matched]
    joined = Alternative(
        words=tuple(word for alternative in best for word in alternative.words),
        confidence=min((alternative.confidence for alternative in best), default=0.0),
        tags=tuple(tag for alternative in best for tag in alternative.tags),
    )
    return {
        "text": joined.text,
        "matched": bool(best),
        "confidence": round(joined.confidence, 3),
        "slots": joined.slots,
        "tags": [{"name": tag.name, "value": tag.value, **_times(tag)} for tag in joined.tags],
        "words": _words(joined),
    }


def describe_articulation(results: Sequence[Result]) -> dict[str, list[dict[str, Any]]]:
    tracks: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        for feature, gestures in result.articulation.items():
            tracks.setdefault(feature, []).extend({"value": g.value, **_times(g)} for g in gestures)
    return tracks


def describe_utterance(result: Result) -> dict[str, Any]:
    """What joining utterances loses: their extent, why each ended, and their alternatives."""
    return {
        **_times(result),
        "ending": result.ending.value if result.ending else None,
        "alternatives": [
            {
                "text": alternative.text,
                "confidence": round(alternative.confidence, 3),
                "slots": alternative.slots,
            }
            for alternative in result.alternatives
        ],
    }


def cues(result: Result) -> Iterator[list[Word]]:
    """An utterance in lines that fit a screen, broken also at long pauses."""
    line: list[Word] = []
    for word in result.alternatives[0].words if result.matched else ():
        too_long = len(_text([*line, word])) > _CUE_CHARACTERS
        if line and (too_long or word.start_frame - line[-1].end_frame >= _CUE_PAUSE):
            yield line
            line = []
        line.append(word)
    if line:
        yield line


def srt_cue(number: int, words: Sequence[Word]) -> str:
    return f"{number}\n{_interval(words, ',')}\n{_text(words)}\n"


def vtt_cue(words: Sequence[Word]) -> str:
    return f"{_interval(words, '.')}\n{html.escape(_text(words), quote=False)}\n"


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.word for word in words)


def _interval(words: Sequence[Word], decimal_mark: str) -> str:
    return f"{_clock(words[0].start_frame, decimal_mark)} --> {_clock(words[-1].end_frame, decimal_mark)}"


def _clock(frames: Frames, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(frames * 1000 // FRAMES_PER_SECOND, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"
