"""The two-stage mel-warped Wiener filter of ES 202 050, at 8 kHz.

Each stage designs a 17-tap filter for every block of 10 ms and applies it to the waveform, two blocks
behind its input. As in the standard, t counts a stage's blocks from 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thinvoice.frontend import cepstrum
from thinvoice.frontend.features import Flags, Floats
from thinvoice.frontend.framing import Delay, Framer
from thinvoice.frontend.gain import MeanMagnitude, WienerGain
from thinvoice_shared import jit

BLOCK = 80
BINS, BANDS = 65, 25
REACH = 8  # taps on either side of the middle one
LOWEST_NOISE = math.exp(-10)

# Positions in a stage's buffer of four blocks.
_FILTERED = slice(BLOCK, 2 * BLOCK)
_WITHIN_REACH = slice(BLOCK - REACH, 2 * BLOCK + REACH)
_ANALYSED = slice(60, 260)


def _smoothing_bank() -> Floats:
    """(25, 65) mel triangles from 0 to 4 kHz, each of unit area."""
    peaks = cepstrum.mel_spaced_bins(0, 4000, BANDS, 62.5)
    triangles = np.array([np.interp(np.arange(BINS), peaks, heights) for heights in np.eye(BANDS)])
    return triangles / triangles.sum(axis=1, keepdims=True)


def _mel_inverse_cosines(bank: Floats) -> Floats:
    """(17, 25) weights that turn band gains into windowed taps."""
    centres = np.array([0, *(bank[1:-1] @ np.arange(BINS) * 62.5), 4000]) / 8000
    neighbours = np.pad(centres, 1, "edge")
    widths = neighbours[2:] - neighbours[:-2]
    cosines = np.cos(2 * np.pi * np.outer(np.arange(-REACH, REACH + 1), centres))
    return cepstrum.centred_window(2 * REACH + 1, 0.5)[:, None] * cosines * widths


_WINDOW = cepstrum.centred_window(200, 0.5)
_BANK = _smoothing_bank()
_TAPS = _mel_inverse_cosines(_BANK)


@dataclass(frozen=True)
class FirstPass:
    """What the first stage made of some blocks; all but `samples` has a row for each."""

    samples: Floats
    gains: Floats
    band_gains: Floats
    denoised_level: Floats  # the sum of the denoised magnitudes
    sustained: Flags  # whether the energy has stood above the noise for five blocks


class FirstStage:
    """Learns the noise in the pauses that an energy detector finds."""

    def __init__(self) -> None:
        self._buffers = Framer(4 * BLOCK, BLOCK, history=BLOCK)
        self._mean, self._gain = MeanMagnitude(BINS), WienerGain(BINS)
        self._detector = _EnergyDetector()
        self._noise = np.full(BINS, LOWEST_NOISE)

    def feed(self, samples: Floats) -> FirstPass:
        buffers = self._buffers.feed(samples)
        power = _spectrum(buffers)
        magnitude, mean_magnitude = np.sqrt(power), self._mean.feed(power)
        steps, sustained = self._detector.feed(buffers[:, _FILTERED])
        gains = self._gain.feed(magnitude, mean_magnitude, _average_noise(mean_magnitude, steps, self._noise))
        band_gains = cepstrum.project(gains, _BANK)
        level = (gains * magnitude).sum(axis=1)
        return FirstPass(_filter(buffers, band_gains), gains, band_gains, level, sustained)


class SecondStage:
    """Tracks the remaining noise all the time, and attenuates it mostly in pauses."""

    def __init__(self) -> None:
        self._buffers = Framer(4 * BLOCK, BLOCK, history=BLOCK)
        self._mean, self._gain = MeanMagnitude(BINS), WienerGain(BINS)
        self._factoriser = _GainFactoriser()
        self._noise = np.full(BINS, LOWEST_NOISE)
        self._blocks = 0

    def feed(self, first: FirstPass) -> Floats:
        buffers = self._buffers.feed(first.samples)
        power = _spectrum(buffers)
        mean_magnitude = self._mean.feed(power)
        noise = _track_noise(np.square(mean_magnitude), self._blocks, self._noise)
        self._blocks += len(buffers)
        band_gains = cepstrum.project(self._gain.feed(np.sqrt(power), mean_magnitude, noise), _BANK)
        alpha = self._factoriser.feed(first.denoised_level, noise.sum(axis=1))[:, None]
        return _filter(buffers, 1 - alpha + alpha * band_gains)


def _spectrum(buffers: Floats) -> Floats:
    power = cepstrum.power_spectrum(buffers[:, _ANALYSED], _WINDOW, 256)
    return np.column_stack([(power[:, :-1:2] + power[:, 1::2]) / 2, power[:, -1]])


def _filter(buffers: Floats, band_gains: Floats) -> Floats:
    shifted = sliding_window_view(buffers[:, _WITHIN_REACH], BLOCK, axis=1)
    return (shifted * cepstrum.project(band_gains, _TAPS)[:, :, None]).sum(axis=1).ravel()


class _EnergyDetector:
    """The voice activity detector for the noise estimate. Levels are in sixteenths of a doubling."""

    def __init__(self) -> None:
        self._level = 0.0
        self._t = self._run = self._hangover = 0

    def feed(self, blocks: Floats) -> tuple[Floats, Flags]:
        """For each block, its weight in the noise estimate, and whether it is in a run of five or more."""
        steps, sustained = [], []
        for level in (0.5 + 16 * np.log2(1 + cepstrum.energy(blocks) / 64)).tolist():
            self._t += 1
            steps.append(0.0 if self._is_speech(level) else 1 / min(self._t, 100))
            sustained.append(self._run >= 5)
        return np.array(steps), np.array(sustained, bool)

    def _is_speech(self, level: float) -> bool:
        if self._t < 10 or level - self._level < 20:
            step = 1 / self._t if self._t < 10 else 0.03 if level < self._level else 0.01
            self._level = max(80, self._level + step * (level - self._level))
        if self._t < 5:
            return False
        if level - self._level > 15:
            self._run += 1
            return True
        if self._run >= 5:
            self._hangover = 15
        self._run = 0
        self._hangover -= 1
        return self._hangover >= 0


class _GainFactoriser:
    """The share alpha of the second stage's attenuation that is applied: 0.8 in pauses, 0.1 in speech."""

    def __init__(self) -> None:
        self._t, self._low_snr, self._alpha = 0, 0.0, 0.8
        self._recent = Delay(2, 1)

    def feed(self, denoised_levels: Floats, noise_levels: Floats) -> Floats:
        """The first stage is two blocks ahead, so the SNR at t comes from its levels at t, t+1 and t+2."""
        levels = self._recent.extend(denoised_levels[:, None])[-len(noise_levels) - 2 :, 0]
        ratios = levels[:-2] * levels[1:-1] * levels[2:] / (noise_levels * noise_levels * noise_levels)
        snrs = 20 / 3 * np.log10(np.maximum(ratios, 1e-5))
        return np.array(list(map(self._update, snrs.tolist(), levels[2:].tolist())))

    def _update(self, snr: float, level: float) -> float:
        self._t += 1
        if self._t < 10 or snr - self._low_snr < 10:
            step = 1 / self._t if self._t < 10 else 0.05 if snr < self._low_snr else 0.01
            self._low_snr += step * (snr - self._low_snr)
        if level > 100:
            in_pause = snr < self._low_snr + 3.5
            self._alpha = min(self._alpha + 0.15, 0.8) if in_pause else max(self._alpha - 0.3, 0.1)
        return self._alpha


@jit.kernel
def _average_noise(magnitude: Floats, steps: Floats, noise: Floats) -> Floats:
    """(blocks, 65) noise magnitudes of the first stage. Updates `noise`."""
    estimates = np.empty_like(magnitude)
    for block in range(len(steps)):
        if steps[block] > 0:
            noise[:] = np.maximum(noise + steps[block] * (magnitude[block] - noise), LOWEST_NOISE)
        estimates[block] = noise
    return estimates


@jit.kernel
def _track_noise(power: Floats, blocks_before: int, noise: Floats) -> Floats:
    """(blocks, 65) noise magnitudes of the second stage. Updates `noise`."""
    estimates = np.empty_like(power)
    for block in range(len(power)):
        t, heard, tracked = blocks_before + block + 1, power[block], noise * noise
        if t <= 10:
            tracked += (heard - tracked) / t
        else:
            tracked *= 0.9 + 0.1 * heard / (heard + tracked) * (1 + 1 / (1 + 0.1 * heard / tracked))
        noise[:] = np.maximum(np.sqrt(tracked), LOWEST_NOISE)
        estimates[block] = noise
    return estimates
