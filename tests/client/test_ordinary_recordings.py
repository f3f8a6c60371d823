"""The same real commands, saved as different devices would save them, through the default model."""

import numpy as np
import pytest
import soundfile

from tests.corpora import data_path
from thinvoice.audio import read, resample
from thinvoice.encoder import Encoder
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice_server.model import Model
from thinvoice_server.recognition import recognise
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.request import Grammar, Request
from thinvoice_train.corpora import load_audio, read_corpus

pytestmark = pytest.mark.slow

RATE = 16000
MARGIN = 0.05


def cut_at_the_speech(samples):
    """From the first frame to the last that is within 26 dB of the loudest."""
    front_end = FRONT_ENDS["wideband"]()
    energy = Features.join([front_end.feed(samples * 32768), front_end.finish()]).statics[:, -1]
    loud = np.flatnonzero(energy > energy.max() - 6)
    return samples[loud[0] * 160 : loud[-1] * 160 + 400]


FORMS = {  # the file's name, rate and encoding, and what happens to the samples before
    "8 kHz mu-law": ("a.wav", 8000, "ULAW", np.asarray),
    "11.025 kHz": ("a.wav", 11025, "PCM_16", np.asarray),
    "22.05 kHz": ("a.flac", 22050, "PCM_16", np.asarray),
    "44.1 kHz MP3": ("a.mp3", 44100, None, np.asarray),
    "48 kHz 24-bit stereo": ("a.wav", 48000, "PCM_24", lambda samples: np.outer(samples, [0, 1])),
    "24 dB quieter": ("a.wav", RATE, "PCM_16", lambda samples: samples / 16),
    "DC offset": ("a.wav", RATE, "PCM_16", lambda samples: 0.8 * samples + 0.2),
    "cut at the speech": ("a.wav", RATE, "PCM_16", cut_at_the_speech),
}


@pytest.fixture(scope="module")
def clips():
    utterances = read_corpus(data_path("corpora/commands-dev"))[::4]
    return [(" ".join(utterance.words), samples) for utterance, samples, _ in load_audio(utterances)]


@pytest.fixture(scope="module")
def error_rate(clips):
    model = Model.load()
    grammar = Grammar("\n".join(sorted({word for word, _ in clips})), "phrases")
    language, request = compile_language(model, grammar), Request(grammar=grammar, min_confidence=0)

    def heard(samples, rate):
        encoder = Encoder(rate)
        finals = recognise(model, language, request, encoder.feed(samples) + encoder.finish())
        return " ".join(final.text for final in finals if final.matched)

    return lambda form: np.mean([heard(*form(samples)) != word for word, samples in clips])


@pytest.fixture(scope="module")
def usual_error_rate(error_rate):
    usual = error_rate(lambda samples: (samples, RATE))
    assert usual < 0.15
    return usual


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_recording_costs_at_most_five_points(form, error_rate, usual_error_rate, tmp_path):
    name, rate, encoding, change = FORMS[form]

    def saved(samples):
        soundfile.write(tmp_path / name, change(resample(samples, RATE, rate)).clip(-1, 1), rate, encoding)
        return read(tmp_path / name)

    errors = error_rate(saved)
    print(f"{form}: {errors:.1%} wrong, against {usual_error_rate:.1%}")
    assert errors <= usual_error_rate + MARGIN
