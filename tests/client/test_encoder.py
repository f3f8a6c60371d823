from itertools import pairwise

import numpy as np
import pytest

from tests.corpora import data_path
from thinvoice import audio
from thinvoice.encoder import Encoder
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice_shared.codec import PROFILES, DirectProfile
from thinvoice_shared.errors import InputError
from thinvoice_shared.request import Timeouts

RATE = 16000
DIRECT = DirectProfile(np.tile([-3.0, 0, 3], (39, 1)))


@pytest.fixture(scope="module")
def speech(examples):
    """A synthetic sentence, cut at its first and last sound."""
    samples, _ = audio.read(examples / "audio/dictation.flac")
    first, last = np.flatnonzero(np.abs(samples) > 0.02)[[0, -1]]
    return samples[first : last - (last - first) % 160]


def hiss(seconds, level=0.001):
    return (level * np.random.default_rng(0).standard_normal(round(seconds * RATE))).astype(np.float32)


def amid_hiss(speech, before, after):
    samples = hiss(before + len(speech) / RATE + after)
    samples[round(before * RATE) :][: len(speech)] += speech
    return samples


def encode(*chunks, rate=RATE, **settings):
    encoder = Encoder(rate, **settings)
    packets = [packet for chunk in chunks for packet in encoder.feed(chunk)] + encoder.finish()
    assert [packet.frame_offset for packet in packets] == [0, *(packet.end for packet in packets)][:-1]
    assert all(packet.frames > 0 for packet in packets)
    return packets


def sent(packets):
    return np.repeat([bool(packet.payload) for packet in packets], [packet.frames for packet in packets])


@pytest.mark.parametrize("profile", [*PROFILES.values(), DIRECT], ids=lambda profile: profile.name)
def test_unsuppressed_packets_decode_to_what_training_sees(speech, profile):
    front_end = FRONT_ENDS[profile.front_end]()
    statics = Features.join([front_end.feed(speech * 32768), front_end.finish()]).statics
    packets = encode(speech, profile=profile, suppress_silence=False)
    decoded = np.concatenate([profile.decode(packet.payload) for packet in packets])
    np.testing.assert_array_equal(decoded, profile.round_trip(statics))


@pytest.mark.parametrize(("profile", "rate"), [("standard", 16000), ("low", 44100), (DIRECT, 8000)])
def test_any_chunking_gives_the_same_packets(speech, profile, rate):
    samples = np.concatenate([amid_hiss(speech, 1, pause) for pause in (0, 2)])
    pcm = (audio.resample(samples, RATE, rate) * 30000).astype("<i2")
    whole = encode(pcm, rate=rate, profile=profile)
    assert 0 < sent(whole).mean() < 1
    data = pcm.tobytes()
    cuts = [0, 0, 1, 2, 5, *np.sort(np.random.default_rng(0).integers(5, len(data), 300)), len(data)]
    assert encode(*(data[start:stop] for start, stop in pairwise(cuts)), rate=rate, profile=profile) == whole
    assert encode(*np.array_split(pcm / 32768, 7), rate=rate, profile=profile) == whole


@pytest.mark.parametrize("gain", [1, 10 ** (-30 / 20)])
def test_speech_cut_tight_is_sent_whole(speech, gain):
    assert sent(encode(np.rint(speech * gain * 32767).astype(np.int16))).all()


def test_one_steady_vowel_is_sent():
    assert sent(encode(0.3 * (np.arange(3200) * 100 / RATE % 1 - 0.5))).all()


def test_speech_in_noise_as_loud_as_itself_is_sent(speech):
    samples = hiss(4 + len(speech) / RATE, level=1.5 * speech.std())
    samples[2 * RATE : -2 * RATE] += speech
    flags = sent(encode(samples))
    assert flags[200:-200].mean() > 0.95
    assert not flags[:150].any() and not flags[-120:].any()


def background(kind, seconds):
    time = np.arange(seconds * RATE) / RATE
    if kind == "room":
        spectrum = np.fft.rfft(hiss(seconds))
        return np.fft.irfft(spectrum / np.sqrt(np.linspace(20, 8000, len(spectrum)) / 8000))
    if kind == "hum":
        return 0.05 * np.sin(2 * np.pi * 50.02 * time) + 0.01 * np.sin(2 * np.pi * 150.06 * time)
    return np.full(len(time), {"zeros": 0.0, "dc": 0.2}[kind])


@pytest.mark.parametrize("minutes", [1, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["zeros", "dc", "hum", "room"])
def test_long_silence_costs_almost_nothing_and_the_next_utterance_is_whole(speech, kind, minutes):
    samples, start = background(kind, 60 * minutes + 6), 6000 * minutes + 100
    samples[start * 160 :][: len(speech)] += speech
    packets = encode(np.rint(samples * 16384).astype(np.int16))
    before = [packet for packet in packets if packet.end < start - 50]
    assert sum(len(packet.payload) for packet in before) < 40
    assert len(before) <= minutes + 5
    assert sent(packets)[start - 10 : start + len(speech) // 160 + 10].all()


def live(samples, **settings):
    """Each packet, with the frame that the audio had reached when it came out."""
    encoder = Encoder(RATE, **settings)
    ends = range(320, len(samples), 320)
    return [(packet, end // 160) for end in ends for packet in encoder.feed(samples[end - 320 : end])]


@pytest.mark.parametrize(
    "timeouts", [Timeouts(), Timeouts(complete=0.8, incomplete=3), Timeouts(complete=0.1)]
)
def test_a_count_follows_soon_after_each_time_out(speech, timeouts):
    packets = live(amid_hiss(speech, 1, 8), timeouts=timeouts)
    speech_end = 100 + len(speech) // 160
    for timeout in (timeouts.complete, timeouts.incomplete):
        crossing = speech_end + round(100 * timeout)
        assert next(when for packet, when in packets if packet.end > crossing) <= crossing + 45
    assert sum(not packet.payload for packet, _ in packets) <= 6


def test_a_count_follows_the_no_input_time_out():
    ((packet, when),) = live(hiss(8), timeouts=Timeouts(no_input=3))
    assert 300 < packet.end <= when < 325


def test_a_count_follows_the_maximum_when_that_comes_first(speech):
    packets = live(amid_hiss(speech, 1, 8), timeouts=Timeouts(incomplete=20, maximum=6))
    assert any(700 <= packet.end <= when < 750 for packet, when in packets)


def test_no_audio_gives_no_packets():
    assert encode() == encode(b"", np.empty(0)) == []


def test_the_callers_buffer_may_be_reused(speech):
    encoder, buffer, packets = Encoder(RATE), np.empty(160, np.float32), []
    for chunk in speech.reshape(-1, 160):
        buffer[:] = chunk
        packets += encoder.feed(buffer)
    assert packets + encoder.finish() == encode(speech)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros((100, 2)), "mono"),
        (np.zeros(100, np.int32), "int32"),
        (np.array([0, np.nan]), "NaN"),
        (np.array([0, 12000.0]), "divide by 32768"),
    ],
)
def test_unusable_samples_are_named(samples, cause):
    with pytest.raises(InputError, match=cause):
        Encoder(RATE).feed(samples)


def test_feeding_after_the_end_is_refused():
    encoder = Encoder(RATE)
    encoder.finish()
    with pytest.raises(InputError, match="after finish"):
        encoder.feed(b"")


@pytest.mark.slow
def test_real_speech_keeps_to_the_bit_rates_and_is_not_missed():
    from tests.bench.payload import measure

    clean, noisy = measure(data_path("corpora"), snrs=(None, 10))
    for figures in (clean, noisy):
        assert figures.rates["standard"] <= 1200
        assert figures.rates["low"] <= 600
    assert clean.missed < 0.0005
    assert noisy.missed < 0.01
