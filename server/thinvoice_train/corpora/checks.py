"""One pass before training that names every bad item with its cause.

It reads only the header and the end of each recording, so it takes seconds where decoding takes minutes.
Damage in the middle of a file shows later, when `load_audio` reports it.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import soundfile

from thinvoice.audio.libsndfile import stated_length
from thinvoice.audio.wav import UNKNOWN_LENGTH
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import Seconds
from thinvoice_train.corpora.layouts import read_corpus
from thinvoice_train.corpora.recordings import by_recording, read_recording, segment_length
from thinvoice_train.corpora.utterance import Problem, Report, Utterance, refuse

LONGEST: Seconds = 120.0
"""Alignment needs memory in proportion to frames times words."""
MOST_LETTERS_A_SECOND = 40
"""Fast English has about 20."""


def read_checked(path: Path, report: Report = refuse, *, run_pipes: bool = False) -> list[Utterance]:
    """The utterances of a corpus that are fit to train on."""
    utterances = read_corpus(path, report, run_pipes=run_pipes)
    causes = {each: [] if each.words else ["has no transcript"] for each in utterances}
    for group in by_recording(utterances):
        try:
            length = _recording_length(group[0])
        except (InputError, LimitError) as error:
            for utterance in group:
                causes[utterance].append(str(error))
        else:
            for utterance in group:
                causes[utterance] += _length_faults(utterance, length)
    for utterance, faults in causes.items():
        for cause in faults:
            report(Problem(utterance.id, cause))
    return [each for each in utterances if not causes[each]]


def _recording_length(utterance: Utterance) -> Seconds:
    path, promised = utterance.audio, 0.0
    with suppress(soundfile.SoundFileError), soundfile.SoundFile(path) as file:
        stated = stated_length(file)
        if file.format == "MP3":  # noisy to seek in
            promised = stated or 0.0
        elif _is_truncated(file):
            raise InputError(f"{path} is truncated")
        elif stated:
            return stated
    samples, rate = read_recording(utterance)  # which names the cause where the file would not open
    if len(samples) / rate < promised - 0.2:
        raise InputError(f"{path} is truncated")
    return len(samples) / rate


def _is_truncated(file: soundfile.SoundFile) -> bool:
    """libsndfile reads what is left of a WAV or Ogg file, and tells of the loss only in its log."""
    if sizes := re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE):
        return int(sizes[2]) < int(sizes[1]) < UNKNOWN_LENGTH
    if file.format == "FLAC" and stated_length(file):
        try:
            file.seek(file.frames - 1)
        except soundfile.SoundFileError:
            return True
    return "lacks an end-of-stream bit" in file.extra_info


def _length_faults(utterance: Utterance, recording: Seconds) -> Iterable[str]:
    try:
        seconds = segment_length(utterance, recording)
    except InputError as error:
        yield str(error)
        return
    words = utterance.words or ()
    if seconds > LONGEST:
        yield f"lasts {seconds:.0f} s; cut it into segments of at most {LONGEST:g} s"
    elif sum(map(len, words)) > MOST_LETTERS_A_SECOND * seconds:
        yield f"its {seconds:.2f} s are too short for its transcript, {' '.join(words)[:40]!r}"
