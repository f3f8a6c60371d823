"""The samples of utterances. A recording is decoded once and sliced, which is faster than seeking in it."""

import hashlib
import math
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from thinvoice import audio
from thinvoice.audio.libsndfile import SequentialFile, stated_length
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import FRAMES_PER_SECOND, Seconds
from thinvoice_train.corpora.utterance import Problem, Report, Utterance, refuse

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".sph", ".m4a"}
)

TYPICAL_DURATION: Seconds = 10.0
"""Stands in for an unknown length when work is shared out."""
OVERSHOOT: Seconds = 0.5
"""How far a segment may pass the end of its recording, as rounded times do. Kaldi allows the same."""


def audio_files(folder: Path) -> list[Path]:
    """The recordings in and below a folder, sorted. Hidden files and folders are passed over."""
    found = []
    for parent, folders, names in os.walk(folder.absolute(), followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)


def by_recording(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    """The utterances of each recording, in order of first appearance."""
    groups: dict[tuple[Path, str | None, int | None], list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault((utterance.audio, utterance.command, utterance.channel), []).append(utterance)
    return list(groups.values())


def load_audio(
    utterances: Iterable[Utterance], report: Report = refuse
) -> Iterator[tuple[Utterance, np.ndarray, int]]:
    """Each utterance with its mono float32 samples on the ±1 scale and their rate, a recording at a time."""
    for group in by_recording(utterances):
        try:
            samples, rate = read_recording(group[0])
        except (InputError, LimitError) as error:
            for utterance in group:
                report(Problem(utterance.id, str(error)))
            continue
        for utterance in group:
            try:
                segment = _cut(utterance, samples, rate)
            except InputError as error:
                report(Problem(utterance.id, str(error)))
            else:
                yield utterance, segment, rate


def duration(utterance: Utterance) -> Seconds | None:
    """From the segment or the file's header. None where only decoding would tell."""
    if utterance.end is not None:
        return utterance.end - utterance.start
    with suppress(soundfile.SoundFileError), soundfile.SoundFile(utterance.audio) as file:
        if stated := stated_length(file):
            return max(0.0, stated - utterance.start)
    return None


def batches(utterances: Iterable[Utterance], seconds: Seconds) -> list[list[Utterance]]:
    """Whole recordings in groups of about this much speech. They depend on the utterances alone."""
    groups: list[list[Utterance]] = []
    filled = math.inf
    for recording in by_recording(utterances):
        length = sum(duration(utterance) or TYPICAL_DURATION for utterance in recording)
        if filled + length / 2 > seconds:
            groups.append([])
            filled = 0
        groups[-1] += recording
        filled += length
    return groups


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def audio_digest(utterances: Sequence[Utterance]) -> str:
    """A hash of the utterances' ids, times and recorded bytes, wherever the files lie."""
    recordings = {}
    for first, *others in by_recording(utterances):
        try:
            digest = hashlib.sha256(_run(first)).hexdigest() if first.command else file_digest(first.audio)
        except (OSError, InputError) as error:
            digest = str(error)
        recordings.update(dict.fromkeys([first, *others], digest))
    content = [(each.id, each.start, each.end, each.channel, recordings[each]) for each in utterances]
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _run(utterance: Utterance) -> bytes:
    """What an utterance's command writes."""
    assert utterance.command is not None
    done = subprocess.run(
        utterance.command, shell=True, cwd=utterance.audio, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"`{utterance.command}` failed with status {done.returncode}. {complaint}".rstrip(". ")
        )
    return done.stdout


def read_recording(utterance: Utterance) -> tuple[np.ndarray, int]:
    """All of the recording that an utterance is in."""
    if utterance.command is None:
        return _read(utterance.audio, utterance.channel)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output"
        output.write_bytes(_run(utterance))
        try:
            return _read(output, utterance.channel)
        except InputError as error:
            raise InputError(
                str(error).replace(str(output), f"the output of `{utterance.command}`")
            ) from None


def _read(path: Path, channel: int | None) -> tuple[np.ndarray, int]:
    if channel is None:
        return audio.read(path)
    try:
        with SequentialFile(path) as file:
            chunks = [chunk[:, channel].copy() for chunk in file.chunks(file.samplerate)]
            return np.concatenate([np.empty(0, np.float32), *chunks]), file.samplerate
    except (soundfile.SoundFileError, IndexError) as error:
        raise InputError(f"{path}: channel {channel} cannot be read ({error})") from None


def segment_length(utterance: Utterance, recording: Seconds) -> Seconds:
    """How long an utterance is within a recording of this length, if it fits there."""
    end = recording if utterance.end is None else utterance.end
    if not recording:
        raise InputError(f"{utterance.audio} holds no samples")
    if end > recording + OVERSHOOT or utterance.start >= recording:
        raise InputError(
            f"the segment from {utterance.start:g} s to {end:g} s overruns {utterance.audio}, "
            f"which ends at {recording:.2f} s; the times are wrong or the file is truncated"
        )
    return min(end, recording) - utterance.start


def _cut(utterance: Utterance, samples: np.ndarray, rate: int) -> np.ndarray:
    end = utterance.start + segment_length(utterance, len(samples) / rate)
    segment = samples[round(utterance.start * rate) : round(end * rate)]
    if len(segment) < rate / FRAMES_PER_SECOND:
        raise InputError("lasts less than 10 ms")
    return segment
