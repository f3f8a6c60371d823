"""The default model on real speakers, with audio as it comes in the field. Each case has a control."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile

from tests.corpora import data_path
from thinvoice import Encoder, Grammar, Request
from thinvoice.audio import read, resample
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice_server.model import Model
from thinvoice_server.recognition import recognise
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared import jit
from thinvoice_train.corpora import load_audio, read_corpus
from thinvoice_train.evaluation import Decoded
from thinvoice_train.noise import amplitude, digitise, read_noise

pytestmark = pytest.mark.slow
RATE = 16000
MARGIN = 5
"""Points of error that a change of format or level may cost."""


@pytest.fixture(scope="module")
def listen():
    """The finals of one cold stream, with the grammar of "commands" or "orders", or else as dictation."""
    model = Model.load()

    @cache
    def language(name):
        return compile_language(
            model, name and Grammar(data_path(f"corpora/{name}-test/{name}.jsgf").read_text())
        )

    def listen(samples, rate, grammar=None):
        jit.accelerate()
        encoder = Encoder(rate)
        return recognise(model, language(grammar), Request(), encoder.feed(samples) + encoder.finish())

    return listen


@pytest.fixture(scope="module")
def commands():
    corpus = read_corpus(data_path("corpora/commands-dev"))
    return [(utterance, samples) for utterance, samples, _ in load_audio(corpus[::3])]


@pytest.fixture(scope="module")
def orders():
    return [(each, samples) for each, samples, _ in load_audio(read_corpus(data_path("corpora/orders-dev")))]


def errors(clips, hear):
    """The percentage of clips with a wrong word or slot, where `hear` turns samples into finals."""
    decoded = [Decoded.of(utterance, hear(samples)) for utterance, samples in clips]
    return 100 * np.mean([each.has_wrong_words or each.has_wrong_slots for each in decoded])


@pytest.fixture(scope="module")
def command_errors(listen, commands):
    percent = errors(commands, lambda samples: listen(samples, RATE, "commands"))
    assert percent < 15, "the control itself fails"
    return percent


@pytest.fixture(scope="module")
def order_errors(listen, orders):
    percent = errors(orders, lambda samples: listen(samples, RATE, "orders"))
    assert percent < 20, "the control itself fails"
    return percent


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000])
def test_every_common_rate(listen, commands, command_errors, rate):
    percent = errors(commands, lambda samples: listen(resample(samples, RATE, rate), rate, "commands"))
    assert percent <= command_errors + MARGIN


def test_commands_cut_at_the_speech(listen, commands, command_errors):
    def cut(samples):
        """From the first frame to the last that is within 26 dB of the loudest."""
        front_end = FRONT_ENDS["wideband"]()
        energy = Features.join([front_end.feed(samples * 32768), front_end.finish()]).statics[:, -1]
        loud = np.flatnonzero(energy > energy.max() - 6)
        return listen(samples[loud[0] * 160 : loud[-1] * 160 + 400], RATE, "commands")

    assert errors(commands, cut) <= command_errors + MARGIN


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "change"),
    [
        ("telephone.wav", 8000, "ULAW", lambda x: x),
        ("studio.wav", 48000, "PCM_24", lambda x: np.stack([x, 0.7 * x], axis=1)),
        ("lossy.mp3", 16000, None, lambda x: x),
        ("quiet.wav", 16000, "PCM_16", lambda x: x * amplitude(-24)),
        ("offset.wav", 16000, "PCM_16", lambda x: x + 0.1),
    ],
)
def test_orders_in_ordinary_files(listen, orders, order_errors, tmp_path, name, rate, subtype, change):
    def through_a_file(samples):
        soundfile.write(tmp_path / name, change(resample(samples, RATE, rate)).clip(-1, 1), rate, subtype)
        return listen(*read(tmp_path / name), "orders")

    assert errors(orders, through_a_file) <= order_errors + MARGIN


@pytest.mark.parametrize("gain", [-30, 0, 6])
def test_a_cold_stream_is_as_good_as_a_warm_one_at_any_gain(listen, commands, command_errors, gain):
    def cold(samples):
        return listen(digitise(samples * amplitude(gain)), RATE, "commands")

    def warm(samples):
        """The same clip again, after two seconds of its own quietest tenth of a second."""
        tenths = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        quietest = tenths[tenths.var(axis=1).argmin()]
        before = np.concatenate([samples, *[quietest, quietest[::-1]] * 10])
        finals = cold(np.concatenate([before, samples]))
        return [final for final in finals if final.end > len(before) / RATE]

    percent = errors(commands, cold)
    assert percent <= command_errors + MARGIN
    assert percent <= errors(commands, warm) + 2


def ten_idle_minutes(kind):
    length = 600 * RATE
    if kind == "room":
        noise = read_noise(data_path("corpora/noise/train/boiler.opus"), RATE)
        idle = np.resize(np.r_[noise, noise[::-1]] * amplitude(-55) / noise.std(), length)
    else:
        mains = 2 * np.pi * 50 * np.arange(RATE) / RATE
        second = {
            "zeros": 0 * mains,
            "offset": 0 * mains + 0.1,
            "hum": (np.sin(mains) + np.sin(3 * mains) / 2) / 100,
        }
        idle = np.resize(digitise(second[kind]), length)
    return idle


@pytest.mark.parametrize("kind", ["zeros", "offset", "hum", "room"])
def test_ten_minutes_without_speech_give_no_words(listen, kind):
    assert not any(final.matched for final in listen(ten_idle_minutes(kind), RATE))


@pytest.mark.parametrize("kind", ["zeros", "offset", "hum", "room"])
def test_ten_minutes_without_speech_cost_little_and_spoil_nothing(listen, orders, kind):
    idle = ten_idle_minutes(kind)
    order, samples = next(
        (each, x) for each, x in orders if not Decoded.of(each, listen(x, RATE, "orders")).has_wrong_slots
    )
    finals = listen(np.concatenate([idle, idle[: len(samples)] + samples]), RATE, "orders")
    assert not Decoded.of(order, finals).has_wrong_slots
    assert [final.alternatives[0].words[0].start > 600 for final in finals if final.matched] == [True]

    encoder = Encoder(RATE)
    sent = sum(len(packet.payload) for packet in encoder.feed(idle) + encoder.finish())
    # Speech takes 82,000 bytes. This room has knocks in it, which are sent in case they begin a word.
    assert sent < (5000 if kind == "room" else 900)


def test_audio_cut_exactly_at_the_speech_keeps_its_first_and_last_words(listen):
    folder = data_path("corpora/read-dev")
    phones = {}
    for name, _, start, length, phone in map(str.split, (folder / "phones.ctm").read_text().splitlines()):
        if phone.isalpha() and phone.upper() != "SIL":
            phones.setdefault(name, []).append((float(start), float(start) + float(length)))
    whole = [each for each in read_corpus(folder) if each.id in phones and phones[each.id][-1][1] < 5]
    cut = [replace(each, start=phones[each.id][0][0], end=phones[each.id][-1][1]) for each in whole]

    def edges_right(utterances):
        decoded = [Decoded.of(each, listen(samples, rate)) for each, samples, rate in load_audio(utterances)]
        pairs = [(each.words, each.utterance.words) for each in decoded]
        return 100 * np.mean(
            [(heard[:1] == said[:1], heard[-1:] == said[-1:]) for heard, said in pairs], axis=0
        )

    control = edges_right(whole)
    assert len(whole) > 50 and (control > 50).all()
    assert (edges_right(cut) >= control - 2 * MARGIN).all()
