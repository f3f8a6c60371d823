"""From a frame of samples to mel cepstra: the steps that all the front ends share.

Each frame's sums run in an order that does not depend on how many frames are computed together. A
matrix product would break that, and with it the promise that any chunking gives the same symbols.
"""

import numpy as np

from thinvoice.frontend.features import Floats

LOWEST_FREQUENCY = 64.0


def project(rows: Floats, basis: Floats) -> Floats:
    """`rows @ basis.T`, without BLAS."""
    return np.einsum("fi,ki->fk", np.ascontiguousarray(rows), basis)


def energy(frames: Floats) -> Floats:
    return np.square(frames).sum(axis=1)


def floored_log(values: Floats, floor: float) -> Floats:
    return np.log(np.maximum(values, np.exp(floor)))


def emphasise(frames: Floats, coefficient: float) -> Floats:
    """Pre-emphasis of frames that each begin with the sample before them, which is dropped."""
    emphasised = frames[:, :-1] * -coefficient
    emphasised += frames[:, 1:]
    return emphasised


def centred_window(length: int, pedestal: float) -> Floats:
    """A raised cosine sampled at half-integers: Hann with a pedestal of 0.5, Hamming with 0.54."""
    return pedestal - (1 - pedestal) * np.cos(2 * np.pi * (np.arange(length) + 0.5) / length)


def power_spectrum(frames: Floats, window: Floats, size: int) -> Floats:
    """(frames, size / 2 + 1) squared magnitudes of the unscaled DFT."""
    padded = np.zeros((len(frames), size))
    np.multiply(frames, window, out=padded[:, : len(window)])
    parts = np.fft.rfft(padded).view(np.float64)
    parts *= parts
    return parts[:, ::2] + parts[:, 1::2]


def mel_spaced_bins(lowest: float, highest: float, count: int, bin_width: float) -> list[int]:
    """`count` frequencies in equal steps of mel, each rounded to the nearest bin."""
    frequencies = np.geomspace(700 + lowest, 700 + highest, count) - 700
    return np.floor(frequencies / bin_width + 0.5).astype(int).tolist()


def mel_bank(sample_rate: int, size: int, bands: int = 23, highest: float | None = None) -> Floats:
    """(bands, size / 2 + 1) triangles of height 1, whose feet lie one bin beyond their neighbours' peaks."""
    peaks = mel_spaced_bins(LOWEST_FREQUENCY, highest or sample_rate / 2, bands + 2, sample_rate / size)
    bins = np.arange(size // 2 + 1)
    corners = zip(peaks, peaks[1:], peaks[2:], strict=False)
    return np.array([np.interp(bins, [low - 1, peak, high + 1], [0, 1, 0]) for low, peak, high in corners])


def cosine_basis(bands: int = 23) -> Floats:
    """(13, bands) rows of the unscaled DCT, in the order c1..c12, c0."""
    orders = np.array([*range(1, 13), 0])
    return np.cos(np.pi * np.outer(orders, np.arange(bands) + 0.5) / bands)
