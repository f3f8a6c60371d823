"""The speech of the comparisons: forced alignments to train on, and timed phones to score against."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.acoustics.hmm import SILENCE
from thinvoice_server.model import Model
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import FRAMES_PER_SECOND, to_frames
from thinvoice_train import phonetics
from thinvoice_train.acoustics.dynamics import dynamics_network
from thinvoice_train.acoustics.lessons import align_words
from thinvoice_train.corpora import Utterance
from thinvoice_train.corpora.lines import lines
from thinvoice_train.extraction import Extraction
from thinvoice_train.studies.laboratory import Heard, Laboratory, heard_in

PHONES_FILE = "phones.ctm"


@dataclass(frozen=True)
class Speech:
    """One utterance, after the codec, with a row for each of the model's steps."""

    speaker: str
    dynamics: np.ndarray
    """The paper's 39 features."""
    observations: np.ndarray
    """The model's own."""
    states: np.ndarray
    """The model's forced alignment; empty if there is none."""


@dataclass(frozen=True)
class Reference:
    speech: Speech
    phones: tuple[str, ...]
    labels: np.ndarray
    """(10 ms frames, 6)"""


def training_speech(laboratory: Laboratory, model: Model, hours: float) -> list[Speech]:
    """About this many hours of aligned speech, from all over the corpus."""
    coded = _coded(laboratory, "read-train")
    every = max(1, round(sum(len(statics) for _, statics in coded) / (hours * 3600 * FRAMES_PER_SECOND)))
    heard = (_hear(model, *each) for each in coded[::every])
    aligned = [speech for speech in heard if len(speech.states)]
    if not aligned:
        raise InputError("no training utterance could be aligned with its transcript")
    return aligned


def references(laboratory: Laboratory, model: Model, corpus: str) -> list[Reference]:
    """The utterances that the corpus has timed phones for. Time between phones is silence."""
    timed, made = read_phones(laboratory.corpora / corpus / PHONES_FILE), []
    for utterance, statics in _coded(laboratory, corpus):
        if utterance.id in timed:
            starts, ends, phones = zip(*sorted(timed[utterance.id]), strict=True)
            labels = np.zeros((min(ends[-1], len(statics)), len(FEATURES)), np.uint8)
            for start, end, values in zip(starts, ends, phonetics.feature_values(phones), strict=True):
                labels[start:end] = values
            spoken = tuple(phone for phone in phones if phone != SILENCE)
            made.append(Reference(_hear(model, utterance, statics), spoken, labels))
    if not made:
        raise InputError(f"{corpus}/{PHONES_FILE} names none of the corpus's utterances")
    return made


def read_phones(path: Path) -> dict[str, list[tuple[int, int, str]]]:
    """Each utterance's phones in a CTM file, with their first frames and the frames after their last."""
    timed = defaultdict(list)
    for place, line in lines(path):
        if line.lstrip().startswith(";;"):
            continue
        try:
            utterance, _, start, length, name, *_ = line.split()
            first, stop = to_frames(float(start)), to_frames(float(start) + float(length))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{place}: expected utterance, channel, start, duration and phone") from error
        phone = SILENCE if name.upper() == "SIL" else name.upper().rstrip("012")
        if not phonetics.is_arpabet([phone]) or not 0 <= first <= stop:
            raise InputError(f"{place}: expected SIL or an ARPAbet phone, and times that are not negative")
        timed[utterance].append((first, stop, phone))
    return timed


def _coded(laboratory: Laboratory, corpus: str) -> Heard:
    utterances = laboratory.corpus(corpus)[: 20 if laboratory.toy else None]
    return heard_in(laboratory.features(utterances, Extraction("standard")))


def _hear(model: Model, utterance: Utterance, statics: np.ndarray) -> Speech:
    observations, states = model.network(statics), np.empty(0, np.int32)
    if utterance.words:
        with suppress(InputError):
            states = align_words(model, utterance.words, observations)
    return Speech(utterance.speaker, dynamics_network(model.network.step)(statics), observations, states)
