from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy import signal

from thinvoice_train.augmentation import Augmentation, babble_talkers, microphone_response, room_response
from thinvoice_train.corpora import Utterance
from thinvoice_train.noise import FixedNoise, noise_files, speech_power

RATE = 16000
NOTHING = Augmentation(
    quiet_share=1,
    speed_share=0,
    colouring_share=0,
    telephone_share=0,
    gain_share=0,
    tight_share=0,
    margin_share=0,
)


def tone(hertz, seconds=1.0, level=0.1):
    return (level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def burst():
    """Half a second of a tone between silences."""
    return np.pad(tone(1000, 0.5), RATE // 2)


def decibels(power):
    return 10 * np.log10(power)


def strongest_frequency(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def test_the_id_and_the_seed_alone_fix_the_outcome():
    def outcome(name, seed):
        return Augmentation().apply(burst(), RATE, name, seed)[0].samples.tobytes()

    first = [outcome(name, 1) for name in "abcdef"]
    assert first == [outcome(name, 1) for name in "fedcba"][::-1]
    assert len({*first, *(outcome(name, 2) for name in "abcdef")}) == 12


def test_speed_moves_time_and_pitch_by_the_factor_that_it_reports():
    for name in "abcd":
        [(samples, rate, speed, _)] = replace(NOTHING, speed_share=1).apply(burst(), RATE, name, 0)
        assert 0.9 <= speed <= 1.1
        assert len(samples) == pytest.approx(1.5 * RATE / speed, abs=1)
        assert np.argmax(np.abs(samples) > 0.03) / rate == pytest.approx(0.5 / speed, abs=0.001)
        assert strongest_frequency(samples, rate) == pytest.approx(1000 * speed, abs=2)


def test_noise_comes_at_the_drawn_ratio_to_the_loudest_speech():
    noisy = replace(NOTHING, quiet_share=0, reverberation_share=0, noise_share=1, snr=(10, 10))
    noise = noisy.apply(burst(), RATE, "a", 0)[0].samples - burst()
    assert decibels(0.1**2 / 2 / np.mean(noise**2)) == pytest.approx(10, abs=0.1)


def test_babble_is_made_of_the_talkers(tmp_path):
    soundfile.write(tmp_path / "talker.wav", tone(3000, 5), RATE)
    talkers = babble_talkers([Utterance("t", "s", None, tmp_path / "talker.wav")])
    babbling = replace(
        NOTHING,
        babble=talkers,
        quiet_share=0,
        reverberation_share=0,
        noise_share=1,
        babble_share=1,
        second_noise_share=0,
    )
    noise = babbling.apply(burst(), RATE, "a", 0)[0].samples - burst()
    assert strongest_frequency(noise, RATE) == pytest.approx(3000, abs=2)


def test_a_room_has_its_reverberation_time_and_ratio():
    response = room_response(RATE, 0.5, 6, np.random.default_rng(0))
    assert decibels(response[0] ** 2 / np.sum(response[1:] ** 2)) == pytest.approx(6, abs=0.01)
    decay = decibels(np.cumsum(response[::-1].astype(float) ** 2)[::-1])  # Schroeder's integral
    assert decay[RATE // 20] - decay[RATE // 20 + RATE // 4] == pytest.approx(30, abs=2)


def test_microphones_colour_the_speech_band_mildly():
    random = np.random.default_rng(0)
    gains = [
        signal.sosfreqz(microphone_response(RATE, random), [500, 1000, 3000], fs=RATE)[1] for _ in range(100)
    ]
    assert 4 < np.abs(decibels(np.abs(gains) ** 2)).max() < 15


def test_a_telephone_gives_8_khz_and_gain_clips():
    assert replace(NOTHING, telephone_share=1).apply(burst(), RATE, "a", 0)[0].rate == 8000
    loud = replace(NOTHING, gain_share=1, gain=(6, 6)).apply(tone(100, level=0.9), RATE, "a", 0)[0].samples
    assert loud.min() == -1 and loud.max() < 1


def test_a_margin_puts_noise_before_the_speech_and_says_how_much():
    noisy = replace(
        NOTHING, quiet_share=0, reverberation_share=0, noise_share=1, margin_share=1, snr=(50, 50)
    )
    [take] = noisy.apply(burst(), RATE, "a", 0)
    assert take.start <= -20 and take.samples[:1000].any()
    assert np.argmax(np.abs(take.samples) > 0.05) / RATE == pytest.approx(0.5 - take.start / 100, abs=0.001)


def test_a_tight_take_is_the_speech_alone():
    [take] = replace(NOTHING, tight_share=1).apply(burst(), RATE, "a", 0)
    assert (take.start, len(take.samples)) == (50, RATE // 2)


def test_fragments_are_short_and_cut_in_the_dips():
    syllables = tone(1000, 6) * np.abs(np.sin(5 * np.pi * np.arange(6 * RATE) / RATE)).astype(np.float32)
    takes = replace(NOTHING, fragment_share=1, tightness=(60, 60)).apply(syllables, RATE, "a", 0)
    assert len(takes) > 5 and max(len(take.samples) for take in takes) <= 1.1 * RATE
    assert all((take.start + 1) % 20 <= 1 for take in takes)
    np.testing.assert_allclose(np.concatenate([take.samples for take in takes]), syllables, atol=1e-4)


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(1, 0.1), np.full(90, 0.1)])
def test_silence_and_scraps_stay_finite(samples):
    for seed in range(30):
        augmented = Augmentation().apply(samples.astype(np.float32), RATE, "a", seed)[0].samples
        assert augmented.dtype == np.float32 and np.isfinite(augmented).all()


def test_speech_power_is_that_of_the_loudest_300_ms():
    samples = (np.random.default_rng(0).standard_normal(RATE) * np.hanning(RATE)).astype(np.float32)
    assert speech_power(samples, RATE) == pytest.approx(
        np.convolve(samples**2, np.ones(4800) / 4800).max(), rel=0.01
    )


def test_fixed_noise_takes_the_documented_stretch(tmp_path):
    noises = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 5 * RATE)).astype(np.float32)
    for name, noise in zip("ab", noises, strict=True):
        soundfile.write(tmp_path / f"{name}.wav", noise, RATE, "FLOAT")
    fixed = FixedNoise(tuple(noise_files(tmp_path)), snr=0)

    start = 3 * 7919 * 16 % (5 * RATE - len(burst()))
    expected = noises[1, start : start + len(burst())]
    expected *= np.sqrt(0.1**2 / 2 / np.mean(expected**2))
    np.testing.assert_allclose(fixed.add(3, burst(), RATE) - burst(), expected, atol=1e-4)
    assert len(fixed.add(3, tone(100, seconds=12), RATE)) == 12 * RATE
