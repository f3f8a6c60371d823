"""What every front end promises to the encoder, and what the wideband one adds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.corpora import data_path
from thinvoice.audio import read, resample
from thinvoice.frontend import FRONT_ENDS, Features, cepstrum
from thinvoice.frontend.advanced import FLAT_SPECTRUM
from thinvoice.frontend.framing import sliding
from thinvoice_shared import jit

ENERGY = 12
every_front_end = pytest.mark.parametrize("name", FRONT_ENDS)
with_noise_reduction = pytest.mark.parametrize("name", ["advanced", "wideband"])


@pytest.fixture(autouse=True)
def plain_kernels():
    was = jit.accelerated()
    jit.accelerate(False)
    yield
    jit.accelerate(was)


def analyse(name, samples, cuts=()):
    front_end = FRONT_ENDS[name]()
    return Features.join([*map(front_end.feed, np.split(samples, cuts)), front_end.finish()])


def rate_of(name):
    return FRONT_ENDS[name]().sample_rate


def noise(seconds, rate, level=10.0):
    return np.random.default_rng(0).normal(0, level, round(seconds * rate))


def syllable(rate, seconds=0.4):
    """A synthetic vowel that swells and fades by 20 dB, with a falling pitch."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * (130 * time - 20 * time**2)
    voice = sum(np.sin(k * phase) / k for k in range(1, 28))
    return 3000 * voice * (0.1 + 0.9 * np.sin(np.pi * time / seconds))


def utterance(rate):
    """Two seconds of quiet noise, with a syllable in frames 60 to 100."""
    return noise(2, rate) + np.pad(syllable(rate), (round(0.6 * rate), rate))


@every_front_end
@pytest.mark.parametrize("frames", [0, 0.02, 1, 2.5, 11.9, 39.99, 40, 40.02, 47, 333.3])
def test_frames_cover_the_audio(name, frames):
    samples = noise(frames / 100, rate_of(name))
    features = analyse(name, samples)
    assert features.statics.shape == (np.ceil(100 * len(samples) / rate_of(name)), 13)
    assert len(features.speech) == len(features.statics)
    assert np.isfinite(features.statics).all()


@every_front_end
def test_a_frame_starts_at_its_index(name):
    rate = rate_of(name)
    samples = noise(2, rate, level=1)
    samples[rate + rate // 80] = 30000  # the middle of frame 100's 25 ms
    assert analyse(name, samples).statics[:, ENERGY].argmax() == 100


@every_front_end
@pytest.mark.parametrize("pieces", [2, 40, 700])
def test_any_chunking_gives_the_same_bits(name, pieces):
    samples = np.tile(utterance(rate_of(name)), 2)
    cuts = np.sort([0, 0, 1, *np.random.default_rng(pieces).integers(len(samples), size=pieces)])
    whole, chunked = analyse(name, samples), analyse(name, samples, cuts)
    assert_array_equal(chunked.statics, whole.statics)
    assert_array_equal(chunked.speech, whole.speech)


@pytest.mark.parametrize("name", [pytest.param("advanced", marks=pytest.mark.slow), "wideband"])
def test_compiled_kernels_give_the_same_bits(name):
    samples = utterance(rate_of(name))
    plain = analyse(name, samples)
    assert jit.accelerate()
    assert_array_equal(analyse(name, samples).statics, plain.statics)


@with_noise_reduction
def test_speech_is_flagged_and_noise_is_not(name):
    speech = analyse(name, utterance(rate_of(name))).speech
    assert speech[60:100].all()
    assert not speech[:50].any()
    assert not speech[160:].any()


@with_noise_reduction
def test_audio_cut_at_the_speech_is_not_taken_for_noise(name):
    rate = rate_of(name)
    samples = utterance(rate)
    padded, tight = analyse(name, samples)[60:100], analyse(name, samples[round(0.6 * rate) : rate])
    assert tight.speech.all()
    assert np.abs(tight.statics - padded.statics)[3:-3, ENERGY].max() < 1.0


@every_front_end
@pytest.mark.parametrize("offset", [0, 5000])
def test_a_muted_microphone_gives_finite_features(name, offset):
    features = analyse(name, np.full(3 * rate_of(name), offset))
    assert np.isfinite(features.statics).all()
    assert name == "basic" or not features.speech.any()


@pytest.mark.parametrize("hiss", [0, 3])
@pytest.mark.parametrize("mains", [50, 60])
def test_hum_is_not_speech(mains, hiss):
    phase = 2 * np.pi * mains * np.arange(5 * 16000) / 16000
    hum = 2000 * np.sin(phase) + 500 * np.sin(3 * phase) + noise(5, 16000, hiss)
    assert not analyse("wideband", hum.round()).speech[30:-10].any()  # its abrupt ends are clicks


def test_noise_that_sets_in_stops_counting_as_speech():
    samples = np.concatenate([np.zeros(16000), noise(3, 16000, level=10), utterance(16000)])
    speech = analyse("wideband", samples).speech
    assert not speech[350:450].any()
    assert speech[460:500].all()


@pytest.mark.parametrize("decibels", [-30, 6])
def test_gain_moves_the_energy_alone(decibels):
    samples, gain = 5 * utterance(16000), 10 ** (decibels / 20)
    usual, scaled = analyse("wideband", samples), analyse("wideband", gain * samples)
    assert_allclose(scaled.statics - usual.statics, [[0] * 12 + [2 * np.log(gain)]] * 200, atol=0.1)
    assert_array_equal(scaled.speech, usual.speech)


def test_an_offset_changes_nothing():
    samples = utterance(16000)
    assert_allclose(
        analyse("wideband", samples + 8000).statics, analyse("wideband", samples).statics, atol=1e-6
    )


def test_what_fills_the_empty_bands_of_telephone_speech_hardly_matters():
    upsampled = resample(utterance(8000), 8000, 16000)
    exact, rounded = analyse("wideband", upsampled), analyse("wideband", upsampled.round())
    assert exact.speech[60:100].all()
    assert_allclose(rounded.statics[60:98], exact.statics[60:98], atol=2)  # c1 of speech has s.d. 28


def test_a_flat_spectrum_has_the_cepstrum_that_the_standard_lists():
    assert_allclose(FLAT_SPECTRUM[[0, 1, 2, 11]], [-6.618909, 0.198269, -0.740308, -0.114905], atol=1e-5)


def test_the_first_mel_band_is_the_standards():
    assert_allclose(cepstrum.mel_bank(8000, 256)[0, :8], np.array([0, 0, 1, 2, 3, 2, 1, 0]) / 3)


@pytest.mark.parametrize(("combine", "length"), [(np.add, 8), (np.minimum, 200), (np.minimum, 3)])
def test_sliding_by_doubling_equals_sliding_plainly(combine, length):
    rows = np.random.default_rng(0).random((230, 4))
    plain = [combine.reduce(rows[start : start + length]) for start in range(len(rows) - length + 1)]
    assert_allclose(sliding(combine, rows, length), plain)


@pytest.mark.slow
@with_noise_reduction
@pytest.mark.parametrize(
    "recording",
    [
        pytest.param(
            "clean_a", marks=pytest.mark.xfail(reason="its steady vowel passes for noise", strict=True)
        ),
        "clean_b",
    ],
)
def test_a_real_digit_is_as_loud_cut_at_the_speech_as_after_a_pause(name, recording):
    samples = read(data_path(f"etsi/vectors/{recording}.wav"))[0] * 32768
    padded = analyse(name, resample(samples, 8000, rate_of(name)))[40:85]
    tight = analyse(name, resample(samples[3200:], 8000, rate_of(name)))[:45]
    assert tight.speech.all()
    assert np.abs(tight.statics - padded.statics)[:, ENERGY].mean() < 1.5
