"""The Wiener gain rule of ES 202 050, on DFT bins or on mel bands. All ratios are of magnitudes."""

import numpy as np

from thinvoice.frontend.features import Floats
from thinvoice.frontend.framing import Delay
from thinvoice_shared import jit

LOWEST_SNR = 0.079432823  # -22 dB


class MeanMagnitude:
    """The root of the mean of each frame's power and the power of the frame before it."""

    def __init__(self, channels: int) -> None:
        self._power = Delay(1, channels)

    def feed(self, power: Floats) -> Floats:
        both = self._power.extend(power)
        return np.sqrt((both[1:] + both[:-1]) / 2)


class WienerGain:
    """Gains from a decision-directed estimate of the a-priori SNR, refined once."""

    def __init__(self, channels: int, lowest_snr: float = LOWEST_SNR) -> None:
        self._lowest_snr = lowest_snr
        self._denoised = np.zeros(channels)

    def feed(self, magnitude: Floats, mean_magnitude: Floats, noise: Floats) -> Floats:
        """Arguments and result have shape (frames, channels)."""
        innovation = 0.02 * np.maximum(mean_magnitude - noise, 0)
        snr = mean_magnitude / noise
        return _decision_directed(magnitude, innovation, snr, noise, self._lowest_snr, self._denoised)


@jit.kernel
def _decision_directed(
    magnitude: Floats, innovation: Floats, snr: Floats, noise: Floats, lowest_snr: float, last: Floats
) -> Floats:
    """(frames, channels) gains. `last` is the denoised magnitude of the frame before, and is updated."""
    gains = np.empty_like(magnitude)
    denoised = last
    for t in range(len(gains)):
        speech = 0.98 * denoised + innovation[t]
        refined = np.maximum(speech / (speech + noise[t]) * snr[t], lowest_snr)
        gain = refined / (1.0 + refined)
        denoised = gain * magnitude[t]
        gains[t] = gain
    last[:] = denoised
    return gains
