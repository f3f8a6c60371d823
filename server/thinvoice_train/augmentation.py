"""Makes clean speech sound as it does in the field, so that one model serves every room and microphone.

The effects follow the path of the sound: the talker's speed, the room, the noise in it, the microphone, the
line, the converter's gain, and the button that starts and stops the recording. Every draw comes from the
utterance's id and a seed, so an utterance gets the same treatment whatever else is in the corpus and whichever
worker has it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from scipy import signal

from thinvoice.audio import resample
from thinvoice_shared.frames import FRAMES_PER_SECOND, Frames, Seconds
from thinvoice_train.corpora import Utterance, ignore, load_audio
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
_NOISE_SPEEDS = (0.7, 0.85, 1.0, 1.0, 1.2, 1.4)
_FRAGMENT: tuple[Frames, Frames] = (25, 110)


class Take(NamedTuple):
    """One recording, as a device would make it."""

    samples: np.ndarray
    """float32 on the ±1 scale."""
    rate: int
    speed: float = 1.0
    start: Frames = 0
    """Frame m of the take is frame (start + m) × speed of the original. No effect adds a delay."""


@dataclass(frozen=True)
class Augmentation:
    """The share of utterances that get each effect, and the ranges that its strength is drawn from.

    augmentation = Augmentation(noise=Path("noises"), babble=babble_talkers(utterances))
    takes = augmentation.apply(samples, rate, utterance.id, seed=1)
    """

    noise: Path | None = None
    """A folder of noise recordings. Without one the noise is synthetic."""
    babble: tuple[Utterance, ...] = ()
    """The speech that babble is made from: see `babble_talkers`."""

    quiet_share: float = 0.25
    """These get no reverberation and no noise. Those two shares are of the others."""
    noise_share: float = 0.85
    babble_share: float = 0.3
    second_noise_share: float = 0.35
    margin_share: float = 0.25
    """These three are of the noisy utterances. A margin is noise alone, before the speech and after."""
    margin: tuple[Seconds, Seconds] = (0.2, 2.0)
    snr: tuple[Decibels, Decibels] = (-2, 26)
    reverberation_share: float = 0.4
    reverberation_time: tuple[Seconds, Seconds] = (0.15, 0.7)
    direct_to_reverberant: tuple[Decibels, Decibels] = (-2, 14)
    speed_share: float = 0.6
    speed: tuple[float, float] = (0.9, 1.1)
    colouring_share: float = 0.5
    telephone_share: float = 0.22
    gain_share: float = 0.7
    gain: tuple[Decibels, Decibels] = (-30, 6)
    tight_share: float = 0.3
    """Of those without a margin: the recording starts and stops this far below the speech's peak."""
    tightness: tuple[Decibels, Decibels] = (18, 38)
    fragment_share: float = 0.0
    """These are cut into takes as short as a word, so that a lone word need not be one of the corpus's commands."""

    def apply(self, samples: np.ndarray, rate: int, utterance_id: str, seed: int) -> list[Take]:
        random = np.random.default_rng(
            int.from_bytes(hashlib.sha256(f"{seed} {utterance_id}".encode()).digest())
        )
        speed = 1.0
        if random.random() < self.speed_share:
            speed = round(random.uniform(*self.speed), 2)
            samples = soxr.resample(samples, rate * speed, rate, "MQ")
        levels = _levels(samples, rate)
        samples, lead = self._in_a_room(samples, rate, random)
        samples, rate = self._through_a_device(samples, rate, random)
        if lead or not len(levels):
            return [Take(samples, rate, speed, -lead)]
        return [
            Take(
                samples[start * rate // FRAMES_PER_SECOND : stop * rate // FRAMES_PER_SECOND],
                rate,
                speed,
                start,
            )
            for start, stop in self._cuts(levels, random)
        ]

    def _in_a_room(
        self, samples: np.ndarray, rate: int, random: np.random.Generator
    ) -> tuple[np.ndarray, Frames]:
        """The sound at the microphone, and the margin that now comes before the speech."""
        if random.random() < self.quiet_share:
            return samples, 0
        noisy, margins = random.random() < self.noise_share, np.zeros(2, int)
        if noisy and random.random() < self.margin_share:
            margins = (random.uniform(*self.margin, 2) * FRAMES_PER_SECOND).astype(int)
            samples = np.pad(samples, margins * rate // FRAMES_PER_SECOND)
        if random.random() < self.reverberation_share:
            time, ratio = (
                random.uniform(*self.reverberation_time),
                random.uniform(*self.direct_to_reverberant),
            )
            samples = signal.oaconvolve(samples, room_response(rate, time, ratio, random))[: len(samples)]
        if noisy:
            noise = self._draw_noise(len(samples), rate, random)
            if random.random() < self.second_noise_share:
                noise = mix(noise, rate, self._draw_noise(len(samples), rate, random), random.uniform(0, 10))
            samples = mix(samples, rate, noise, random.uniform(*self.snr))
        return samples, int(margins[0])

    def _through_a_device(
        self, samples: np.ndarray, rate: int, random: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        if random.random() < self.colouring_share:
            samples = signal.sosfilt(microphone_response(rate, random), samples)
        if random.random() < self.telephone_share:
            samples, rate = resample(samples, rate, TELEPHONE_RATE), TELEPHONE_RATE
            if random.random() < 0.4:  # the others are what a device that records at 8 kHz hears
                samples = signal.sosfilt(_TELEPHONE_BAND, samples)
        if random.random() < self.gain_share:
            samples = samples * amplitude(random.uniform(*self.gain))
        return digitise(samples), rate

    def _cuts(self, levels: np.ndarray, random: np.random.Generator) -> list[tuple[Frames, Frames]]:
        """Where each take starts and stops, given the level of each frame of the clean speech."""
        borders = [0]
        in_fragments = random.random() < self.fragment_share
        while in_fragments and len(levels) - borders[-1] > _FRAGMENT[1]:
            first = borders[-1] + int(random.integers(_FRAGMENT[0], _FRAGMENT[1] - 2 * _FRAGMENT[0]))
            borders.append(first + int(levels[first : first + _FRAGMENT[0]].argmin()))
        if not in_fragments and random.random() >= self.tight_share:
            return [(0, len(levels) + 1)]
        cuts = []
        for start, stop in pairwise([*borders, len(levels)]):
            loud = start + np.flatnonzero(levels[start:stop] > levels.max() - random.uniform(*self.tightness))
            if len(loud):
                cuts.append((int(loud[0]), int(loud[-1]) + 1))
        return cuts

    @cached_property
    def noise_files(self) -> list[Path]:
        return noise_files(self.noise) if self.noise else []

    def _draw_noise(self, length: int, rate: int, random: np.random.Generator) -> np.ndarray:
        """A few recordings go further at other speeds, and each with a colour of its own."""

        def somewhere(track: np.ndarray) -> np.ndarray:
            return stretch(track, int(random.integers(max(1, len(track) - length))), length)

        if self.babble and random.random() < self.babble_share:
            speech = _talk(self.babble, rate)
            noise = np.sum([somewhere(speech) for _ in range(random.integers(4, 12))], axis=0)
            return signal.sosfilt(microphone_response(rate, random), noise)
        if self.noise_files and random.random() < 0.75:
            file = self.noise_files[random.integers(len(self.noise_files))]
            noise = somewhere(read_noise(file, round(rate / random.choice(_NOISE_SPEEDS))))
            pole = random.uniform(-0.5, 0.9)
        else:
            noise = random.standard_normal(length, np.float32) * _envelope(length, rate, random)
            pole = random.uniform(0, 0.99)  # from white to nearly brown
        tilt = np.array([[1, 0, 0, 1, -pole, 0]], np.float32)
        return signal.sosfilt(np.vstack((tilt, microphone_response(rate, random))), noise)


def _levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """Of each whole frame, in decibels."""
    shift = rate // FRAMES_PER_SECOND
    frames = samples[: len(samples) // shift * shift].reshape(-1, shift)
    return 10 * np.log10(np.einsum("ij,ij->i", frames, frames) + 1e-12)


def _envelope(length: int, rate: int, random: np.random.Generator) -> np.ndarray:
    """The loudness of a synthetic noise: it swells or throbs, and things knock in it."""
    shift = rate // FRAMES_PER_SECOND
    frames = np.arange(length // shift + 1)
    throb = np.sin(2 * np.pi * (frames * 10 ** random.uniform(-2.7, -1) + random.random()))
    knocks = (random.random(len(frames)) < 10 ** random.uniform(-3.5, -1.3)) * random.exponential(
        5, len(frames)
    )
    ringing = signal.lfilter([1], [1, -random.uniform(0.3, 0.93)], knocks)
    return (1 + random.uniform(0, 0.7) * throb + ringing).astype(np.float32).repeat(shift)[:length]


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


def babble_talkers(utterances: Sequence[Utterance], count: int = 64) -> tuple[Utterance, ...]:
    """Utterances to make babble from: the wordiest, and of different speakers where there are enough."""
    ordered = sorted(utterances, key=lambda each: (-len(each.words or ()), each.id))
    firsts: dict[str, Utterance] = {}
    for utterance in ordered:
        firsts.setdefault(utterance.speaker, utterance)
    return tuple(dict.fromkeys([*firsts.values(), *ordered[:count]]))[:count]


@lru_cache(maxsize=4)
def _talk(talkers: tuple[Utterance, ...], rate: int) -> np.ndarray:
    """Up to ten seconds of each talker in turn, equally loud."""
    turns = [np.zeros(1, np.float32)]
    for _, samples, own_rate in load_audio(talkers, ignore):
        turn = resample(samples[: 10 * own_rate], own_rate, rate)
        turns.append(turn / (speech_power(turn, rate) ** 0.5 + 1e-6))
    return np.concatenate(turns)
