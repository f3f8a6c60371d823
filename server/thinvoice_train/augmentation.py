"""Makes clean speech sound as it does in the field, so that one model serves every room and microphone.

The effects follow the path of the sound: the talker's speed, the room, the noise in it, the microphone, the
line, and the converter's gain. Every draw comes from the utterance's id and a seed, so an utterance gets the
same treatment whatever else is in the corpus and whichever worker has it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy import signal

from thinvoice.audio import resample
from thinvoice_shared.frames import Seconds
from thinvoice_train.corpora import Utterance, by_recording, load_audio
from thinvoice_train.noise import (
    Decibels,
    amplitude,
    digitise,
    mix,
    noise_files,
    read_noise,
    speech_power,
    stretch,
)

TELEPHONE_RATE = 8000
_TELEPHONE_BAND = signal.butter(3, (300, 3400), "bandpass", fs=TELEPHONE_RATE, output="sos")


class Augmented(NamedTuple):
    samples: np.ndarray
    """float32 on the ±1 scale."""
    rate: int
    speed: float
    """What happened at time t in the original happens at t / speed. No effect adds a delay."""


@dataclass(frozen=True)
class Augmentation:
    """The share of utterances that get each effect, and the ranges that its strength is drawn from.

    >>> augmentation = Augmentation(noise=Path("noises"), babble=babble_talkers(utterances))  # doctest: +SKIP
    >>> samples, rate, speed = augmentation.apply(samples, rate, utterance.id, seed=1)  # doctest: +SKIP
    """

    noise: Path | None = None
    """A folder of noise recordings. Without one the noise is synthetic."""
    babble: tuple[Utterance, ...] = ()
    """The speech that babble is made from: see `babble_talkers`."""

    quiet_share: float = 0.25
    """These get no reverberation and no noise. Those two shares are of the others."""
    noise_share: float = 0.85
    babble_share: float = 0.25
    """Of the noisy utterances."""
    snr: tuple[Decibels, Decibels] = (-2, 26)
    reverberation_share: float = 0.4
    reverberation_time: tuple[Seconds, Seconds] = (0.15, 0.7)
    direct_to_reverberant: tuple[Decibels, Decibels] = (-2, 14)
    speed_share: float = 0.6
    speed: tuple[float, float] = (0.9, 1.1)
    colouring_share: float = 0.5
    telephone_share: float = 0.15
    gain_share: float = 0.7
    gain: tuple[Decibels, Decibels] = (-30, 6)

    def apply(self, samples: np.ndarray, rate: int, utterance_id: str, seed: int) -> Augmented:
        random = np.random.default_rng(
            int.from_bytes(hashlib.sha256(f"{seed} {utterance_id}".encode()).digest())
        )
        speed = 1.0
        if random.random() < self.speed_share:
            speed = round(random.uniform(*self.speed), 2)
            samples = soxr.resample(samples, rate * speed, rate, "MQ")
        if random.random() >= self.quiet_share:
            if random.random() < self.reverberation_share:
                time, ratio = (
                    random.uniform(*self.reverberation_time),
                    random.uniform(*self.direct_to_reverberant),
                )
                samples = signal.oaconvolve(samples, room_response(rate, time, ratio, random))[: len(samples)]
            if random.random() < self.noise_share:
                noise = self._draw_noise(len(samples), rate, random)
                samples = mix(samples, rate, noise, random.uniform(*self.snr))
        if random.random() < self.colouring_share:
            samples = signal.sosfilt(microphone_response(rate, random), samples)
        if random.random() < self.telephone_share:
            samples, rate = resample(samples, rate, TELEPHONE_RATE), TELEPHONE_RATE
            if random.random() < 0.5:  # the other half is what a device that records at 8 kHz hears
                samples = signal.sosfilt(_TELEPHONE_BAND, samples)
        if random.random() < self.gain_share:
            samples = samples * amplitude(random.uniform(*self.gain))
        return Augmented(digitise(samples), rate, speed)

    @cached_property
    def noise_files(self) -> list[Path]:
        return noise_files(self.noise) if self.noise else []

    def _draw_noise(self, length: int, rate: int, random: np.random.Generator) -> np.ndarray:
        def somewhere(track: np.ndarray) -> np.ndarray:
            return stretch(track, int(random.integers(max(1, len(track) - length))), length)

        if self.babble and random.random() < self.babble_share:
            speech = _talk(self.babble, rate)
            return np.sum([somewhere(speech) for _ in range(random.integers(4, 10))], axis=0)
        if self.noise_files and random.random() < 0.9:
            noise = somewhere(read_noise(self.noise_files[random.integers(len(self.noise_files))], rate))
            pole = random.uniform(-0.5, 0.9)  # a few recordings go further with a tilt of their own
        else:
            noise = random.standard_normal(length, np.float32)
            pole = random.uniform(0, 0.99)  # from white to nearly brown
        return signal.lfilter(np.ones(1, np.float32), np.array([1, -pole], np.float32), noise)


def room_response(
    rate: int, reverberation_time: Seconds, direct_to_reverberant: Decibels, random: np.random.Generator
) -> np.ndarray:
    """Polack's model of a room, with unit energy: the direct sound, then exponentially fading noise."""
    times = np.arange(round(0.8 * reverberation_time * rate)) / rate
    tail = random.standard_normal(len(times)) * 10 ** (-3 * times / reverberation_time)
    tail[times < random.uniform(0.002, 0.015)] = 0  # until the first reflection
    tail = signal.lfilter([1], [1, -random.uniform(0, 0.6)], tail)  # walls and air absorb the treble
    response = tail / (np.sqrt(np.square(tail).sum()) * amplitude(direct_to_reverberant))
    response[0] = 1
    return (response / np.sqrt(np.square(response).sum())).astype(np.float32)


def microphone_response(rate: int, random: np.random.Generator) -> np.ndarray:
    """Second-order sections: a tilt with a bass roll-off, and one broad peak or dip of up to 8 dB."""
    tilt = random.uniform(-0.5, 0.5)
    bass = np.exp(-2 * np.pi * random.uniform(10, 250) / rate)
    centre = 2 * np.pi * np.exp(random.uniform(np.log(200), np.log(0.4 * rate))) / rate
    height, width = amplitude(random.uniform(-8, 8) / 2), np.sin(centre) / (2 * random.uniform(0.5, 2))
    cosine = -2 * np.cos(centre)
    peak = np.array(
        [1 + width * height, cosine, 1 - width * height, 1 + width / height, cosine, 1 - width / height]
    )
    return np.array([[1, tilt - 1, -tilt, 1, -bass, 0], peak / peak[3]], np.float32)


def babble_talkers(utterances: Sequence[Utterance], count: int = 40) -> tuple[Utterance, ...]:
    """Utterances to make babble from: of different speakers where there are enough, and in few recordings."""
    ordered = [utterance for group in by_recording(utterances) for utterance in group]
    firsts: dict[str, Utterance] = {}
    for utterance in ordered:
        firsts.setdefault(utterance.speaker, utterance)
    return tuple(dict.fromkeys([*firsts.values(), *ordered[:count]]))[:count]


@lru_cache(maxsize=4)
def _talk(talkers: tuple[Utterance, ...], rate: int) -> np.ndarray:
    """Up to ten seconds of each talker in turn, equally loud."""
    turns = [np.zeros(1, np.float32)]
    for _, samples, own_rate in load_audio(talkers, report=lambda problem: None):
        turn = resample(samples[: 10 * own_rate], own_rate, rate)
        turns.append(turn / (speech_power(turn, rate) ** 0.5 + 1e-6))
    return np.concatenate(turns)
