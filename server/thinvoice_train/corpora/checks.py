"""One pass before training that names every bad item with its cause.

It reads only the header and the end of each recording, so it takes seconds where decoding takes minutes.
Damage in the middle of a file shows later, when `load_audio` reports it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import soundfile

from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import Seconds
from thinvoice_train.corpora.layouts import read_corpus
from thinvoice_train.corpora.recordings import by_recording, read_recording, segment_length
from thinvoice_train.corpora.utterance import Problem, Utterance

LONGEST: Seconds = 120.0
"""Alignment needs memory in proportion to frames times words."""
MOST_LETTERS_A_SECOND = 40
"""Fast English has about 20."""


class Checked(NamedTuple):
    utterances: list[Utterance]
    """Those fit to train on."""
    problems: list[Problem]


def check(
    corpora: Sequence[Path],
    pronouncer: Callable[[str], object] | None = None,
    *,
    run_pipes: bool = False,
    longest: Seconds = LONGEST,
) -> Checked:
    """Reads corpora for training. A `pronouncer` raises `InputError` for a word that it does not know."""
    problems: list[Problem] = []
    utterances = [
        each for path in corpora for each in read_corpus(path, problems.append, run_pipes=run_pipes)
    ]

    @cache
    def is_known(word: str) -> bool:
        try:
            return pronouncer is None or bool(pronouncer(word))
        except InputError:
            return False

    causes: dict[Utterance, list[str]] = {each: [*_text_faults(each, is_known)] for each in utterances}
    for group in by_recording(causes):
        try:
            length = _recording_length(group[0])
        except (InputError, LimitError) as error:
            for utterance in group:
                causes[utterance].append(str(error))
        else:
            for utterance in group:
                causes[utterance] += _length_faults(utterance, length, longest)
    problems += [Problem(each.id, cause) for each, faults in causes.items() for cause in faults]
    return Checked([each for each, faults in causes.items() if not faults], problems)


def _text_faults(utterance: Utterance, is_known: Callable[[str], bool]) -> Iterable[str]:
    if not utterance.words:
        yield "has no transcript"
    elif unknown := [word for word in dict.fromkeys(utterance.words) if not is_known(word)]:
        yield f"no pronunciation for {', '.join(map(repr, unknown))}; add it to the lexicon"


def _recording_length(utterance: Utterance) -> Seconds:
    path, promised = utterance.audio, 0.0
    with suppress(soundfile.SoundFileError), soundfile.SoundFile(path) as file:
        if file.format == "MP3":  # noisy to seek in, and its length is only an estimate without these tags
            if re.search(b"Xing|Info", path.read_bytes()[:4096]):
                promised = file.frames / file.samplerate
        elif _is_truncated(file):
            raise InputError(f"{path} is truncated")
        elif file.frames:
            return file.frames / file.samplerate
    samples, rate = read_recording(utterance)  # which names the cause where the file would not open
    if len(samples) / rate < promised - 0.2:
        raise InputError(f"{path} is truncated")
    return len(samples) / rate


def _is_truncated(file: soundfile.SoundFile) -> bool:
    """libsndfile reads what is left of a WAV or Ogg file, and tells of the loss only in its log."""
    if sizes := re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE):
        return (
            int(sizes[2]) < int(sizes[1]) < 0x7F000000
        )  # recorders that write to a pipe promise 2 GB or more
    if file.format == "FLAC":
        try:
            file.seek(max(0, file.frames - 1))
        except soundfile.SoundFileError:
            return True
    return "lacks an end-of-stream bit" in file.extra_info


def _length_faults(utterance: Utterance, recording: Seconds, longest: Seconds) -> Iterable[str]:
    try:
        seconds = segment_length(utterance, recording)
    except InputError as error:
        yield str(error)
        return
    words = utterance.words or ()
    if seconds > longest:
        yield f"lasts {seconds:.0f} s; cut it into segments of at most {longest:g} s"
    elif sum(map(len, words)) > MOST_LETTERS_A_SECOND * seconds:
        yield f"its {seconds:.2f} s are too short for its transcript, {' '.join(words)[:40]!r}"
