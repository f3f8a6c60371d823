"""An utterance's features as a server would get them, were nothing dropped as silence."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from thinvoice.audio import open_audio
from thinvoice.encoder import Encoder
from thinvoice_shared.codec import Profile
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_train.corpora import Problem, Report, Utterance, load_audio

_CHUNK_SAMPLES = 1 << 17


def features(
    recording: Sequence[Utterance], profile: Profile, report: Report
) -> Iterator[tuple[Utterance, np.ndarray]]:
    """For the utterances of one recording. If one is the whole file, the audio is never all in memory."""
    first = recording[0]
    if len(recording) == 1 and first == Utterance(first.id, first.speaker, first.words, first.audio):
        try:
            with open_audio(first.audio) as source:
                statics = _through_codec(source, source.sample_rate, profile)
        except (InputError, LimitError, OSError) as error:
            report(Problem(first.id, str(error)))
        else:
            yield first, statics
        return
    for utterance, samples, rate in load_audio(recording, report):
        chunks = np.split(samples, range(_CHUNK_SAMPLES, len(samples), _CHUNK_SAMPLES))
        try:
            statics = _through_codec(chunks, rate, profile)
        except InputError as error:
            report(Problem(utterance.id, str(error)))
        else:
            yield utterance, statics


def _through_codec(chunks: Iterable[np.ndarray], rate: int, profile: Profile) -> np.ndarray:
    packets = list(Encoder(rate, profile, suppress_silence=False).encode(chunks))
    if not packets:
        raise InputError("the recording holds no sound")
    return np.concatenate([profile.decode(packet.payload) for packet in packets])
