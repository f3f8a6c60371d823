"""Kaldi data folders: `wav.scp`, and any of `segments`, `text`, `utt2spk` and our own `slots.jsonl`."""

from pathlib import Path

from thinvoice_server.language.text import words
from thinvoice_shared.frames import Seconds
from thinvoice_train.corpora.lines import json_lines, keyed_lines, locate
from thinvoice_train.corpora.utterance import PIPES_REFUSED, Problem, Report, Utterance

Segment = tuple[str, Seconds, Seconds | None]
"""A recording's id, a start and an end."""


def read_kaldi(folder: Path, report: Report, run_pipes: bool) -> list[Utterance]:
    def table(name: str) -> dict[str, tuple[str, str]]:
        return keyed_lines(folder / name, report) if (folder / name).exists() else {}

    recordings, transcripts, speakers = table("wav.scp"), table("text"), table("utt2spk")
    slots = _read_slots(folder / "slots.jsonl", report) if (folder / "slots.jsonl").exists() else {}
    sources = _sources(folder, recordings, report, run_pipes)
    if (folder / "segments").exists():
        listed = table("segments")
        segments = _segments(listed, recordings, report)
    else:
        listed = recordings
        segments = {name: (name, 0.0, None) for name in recordings}
    for name, (place, _) in transcripts.items():
        if name not in listed:
            report(Problem(place, f"{name} has a transcript but no audio"))

    return [
        Utterance(
            id=name,
            speaker=speakers.get(name, ("", ""))[1] or name,
            words=tuple(words(transcripts[name][1])) if name in transcripts else None,
            audio=sources[recording][0],
            start=start,
            end=end,
            slots=slots.get(name),
            command=sources[recording][1],
        )
        for name, (recording, start, end) in segments.items()
        if recording in sources
    ]


def _sources(
    folder: Path, recordings: dict[str, tuple[str, str]], report: Report, run_pipes: bool
) -> dict[str, tuple[Path, str | None]]:
    """The file of each recording, or its command and where to run that."""
    sources: dict[str, tuple[Path, str | None]] = {}
    for name, (place, source) in recordings.items():
        if not source:
            report(Problem(place, f"no audio file follows {name}"))
        elif not source.endswith("|"):
            sources[name] = locate(source, folder), None
        elif run_pipes:
            sources[name] = Path.cwd(), source[:-1].strip()
        else:
            report(Problem(place, f"{name} {PIPES_REFUSED}"))
    return sources


def _segments(
    listed: dict[str, tuple[str, str]], recordings: dict[str, tuple[str, str]], report: Report
) -> dict[str, Segment]:
    segments: dict[str, Segment] = {}
    for name, (place, rest) in listed.items():
        try:
            recording, *times = rest.split()
            start, end = map(float, times)
        except ValueError:
            report(Problem(place, "expected an utterance, a recording, and a start and an end in seconds"))
            continue
        if recording not in recordings:
            report(Problem(place, f"recording {recording} is not in wav.scp"))
        else:
            segments[name] = recording, start, None if end == -1 else end  # -1: to the end of the recording
    return segments


def _read_slots(path: Path, report: Report) -> dict[str, tuple[tuple[str, str], ...]]:
    slots = {}
    for place, entry in json_lines(path, report):
        try:
            slots[str(entry["id"])] = tuple(sorted((name, str(v)) for name, v in entry["slots"].items()))
        except (KeyError, TypeError, AttributeError):
            report(Problem(place, 'expected {"id": "...", "slots": {"name": "value"}}'))
    return slots
