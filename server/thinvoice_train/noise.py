"""Levels, noise, and mixing noise with speech.

The signal-to-noise ratio is the mean power of the loudest 300 ms of the utterance over the mean power of the
noise, so that it does not depend on how much silence surrounds the speech.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from thinvoice import audio
from thinvoice_shared.errors import InputError
from thinvoice_train.corpora.recordings import audio_files

Decibels: TypeAlias = float

LOUDEST_SECONDS = 0.3


def amplitude(level: Decibels) -> float:
    return float(10 ** (level / 20))


def digitise(samples: np.ndarray) -> np.ndarray:
    """Rounds and clips as a 16-bit converter does."""
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.float32, copy=False) / 32768


def speech_power(samples: np.ndarray, rate: int) -> float:
    """The mean power of the loudest 300 ms, found to the millisecond."""
    step, window = rate // 1000, round(LOUDEST_SECONDS * rate)
    if len(samples) <= window + step:
        return float(np.square(samples, dtype=np.float64).mean())
    rows = samples[: len(samples) // step * step].reshape(-1, step)
    energy = np.cumulative_sum(np.einsum("ij,ij->i", rows, rows), dtype=np.float64, include_initial=True)
    steps = window // step
    return float((energy[steps:] - energy[:-steps]).max()) / (steps * step)


def mix(samples: np.ndarray, rate: int, noise: np.ndarray, snr: Decibels) -> np.ndarray:
    """Adds noise of the same length at a signal-to-noise ratio."""
    noise_power = float(np.square(noise).mean(dtype=np.float64))
    if noise_power == 0:
        return samples
    return samples + noise * ((speech_power(samples, rate) / noise_power) ** 0.5 / amplitude(snr))


def stretch(noise: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` samples from `start`, starting over where the noise runs out."""
    if start + length > len(noise):
        noise = np.resize(noise, start + length)
    return noise[start : start + length]


def noise_files(source: Path) -> list[Path]:
    """One file, or the recordings in and below a folder, sorted."""
    if source.is_file():
        return [source]
    files = audio_files(source)
    if not files:
        raise InputError(f"{source}: no noise recordings found")
    return files


@lru_cache(maxsize=64)
def _decode(path: Path, rate: int, modified: int) -> np.ndarray:
    samples, own_rate = audio.read(path)
    if not len(samples):
        raise InputError(f"{path}: the noise recording is empty")
    return audio.resample(samples, own_rate, rate)


def read_noise(path: Path, rate: int) -> np.ndarray:
    """A noise at a rate, decoded once in a process while the file stays the same."""
    return _decode(path, rate, path.stat().st_mtime_ns)


@dataclass(frozen=True)
class FixedNoise:
    """Noise for measurements, with no random draw, so that any other system can be given the same audio."""

    files: tuple[Path, ...]
    snr: Decibels

    def add(self, index: int, samples: np.ndarray, rate: int) -> np.ndarray:
        """Mixes the utterance that has this index in its corpus, in order of id.

        It gets the files in turn, from sample (index × 7919 × 16) mod (noise length − utterance length).
        """
        noise = read_noise(self.files[index % len(self.files)], rate)
        start = index * 7919 * 16 % max(1, len(noise) - len(samples))
        return mix(samples, rate, stretch(noise, start, len(samples)), self.snr)
