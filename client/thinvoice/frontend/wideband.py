"""A 16 kHz variant of the advanced front end. It is not an ETSI standard.

It keeps the standard's cepstrum, Wiener gain rule, blind equaliser and hangover, and departs from it in
four ways:

- The gains are computed on the mel bands and applied there, in one stage. A frame then takes one DFT in
  place of three, and there is no waveform to filter or to process.
- Noise is the minimum of each band over the last two seconds (Martin, 2001). The standard's estimate
  stops for good if the noise once rises by 4 dB, as it does when a microphone is unmuted.
- Every threshold is a ratio, so a change of gain moves the energy term and nothing else.
- The equaliser aims at the mean cepstrum of speech and not at a flat spectrum, so a cold stream starts
  close to where a warm one ends.
"""

import numpy as np

from thinvoice.frontend import cepstrum
from thinvoice.frontend.equaliser import Equaliser
from thinvoice.frontend.features import Cepstra, Floats
from thinvoice.frontend.framing import Delay, Framer, Queue, sliding
from thinvoice.frontend.gain import MeanMagnitude, WienerGain
from thinvoice.frontend.hangover import Hangover

SAMPLE_RATE = 16000
LENGTH, SHIFT, DFT_SIZE = 400, 160, 512
BANDS = 26
HIGHEST_FREQUENCY = 7600  # resamplers and speech codecs disagree about what lies above
EMPHASIS = 0.9

FAINTEST_NOISE = 0.1  # standard deviation of white noise: a third of that of 16-bit rounding
BAND_FLOOR = 1e-4  # of the frame's mean band; it fills the empty bands of telephone speech
LOWEST_SNR = 0.2  # at most 16 dB of attenuation; the standard's 22 dB did a little worse in noise
NOISE_SMOOTHING, NOISE_MEMORY = 8, 200  # frames
ACTIVE_SNR = 0.55  # mean over the bands of ln(power / noise); steady noise stays near 0.2
EQUALISER_STEP = 9 / 1024  # the standard's, taken only in frames that stand clear of the noise
MEAN_SPEECH = np.array([2.0, -1, 5, -3, -1, -3, -1, 0, 0, 0, -1, 0])  # c1..c12 of read speech and commands

_WINDOW = cepstrum.centred_window(LENGTH, 0.54)
_BANK = cepstrum.mel_bank(SAMPLE_RATE, DFT_SIZE, BANDS, HIGHEST_FREQUENCY)
_BANDS, _BINS = np.nonzero(_BANK)  # a bin lies in two bands or three, so most of the matrix is skipped
_BIN_WEIGHTS, _FIRST_BINS = _BANK[_BANDS, _BINS], np.searchsorted(_BANDS, np.arange(BANDS))
_COSINES = cepstrum.cosine_basis(BANDS) * (23 / BANDS)  # on the scale of the standard's 23 bands
_WIDTHS = _BANK.sum(axis=1)
_EMPHASIS_GAIN = (_BANK * np.abs(np.fft.rfft([1, -EMPHASIS], DFT_SIZE)) ** 2).sum(axis=1) / _WIDTHS
_FAINTEST_BANDS = FAINTEST_NOISE**2 * np.square(_WINDOW).sum() * _WIDTHS * _EMPHASIS_GAIN
_MEAN_OVER_MINIMUM = 1 + 1.8 / np.sqrt(_WIDTHS)  # fitted on white noise; narrow bands dip deeper


class WidebandAnalyser:
    sample_rate = SAMPLE_RATE

    def __init__(self) -> None:
        self._last_sample = Delay(1, 1)
        self._framer = Framer(LENGTH, SHIFT)
        self._noise = _MinimumStatistics()
        self._mean = MeanMagnitude(BANDS)
        self._gain = WienerGain(BANDS, LOWEST_SNR)
        self._equaliser = Equaliser(MEAN_SPEECH)
        self._hangover = Hangover()
        self._undecided = Queue(14)

    def feed(self, samples: Floats) -> Cepstra:
        power = self._band_power(samples)
        noise = np.sqrt(self._noise.feed(power))
        magnitude, mean_magnitude = np.sqrt(power), self._mean.feed(power)
        bands = np.square(self._gain.feed(magnitude, mean_magnitude, noise) * magnitude)
        snr = np.log(np.maximum(mean_magnitude / noise, 1)).sum(axis=1) * (2 / BANDS)

        values = np.empty((len(bands), 14))
        values[:, 13] = np.log((bands / _EMPHASIS_GAIN).sum(axis=1) / DFT_SIZE)
        bands += BAND_FLOOR / BANDS * bands.sum(axis=1, keepdims=True)
        values[:, :13] = cepstrum.project(np.log(bands), _COSINES)
        steps = EQUALISER_STEP * np.minimum(snr - ACTIVE_SNR, 1)
        values[:, :12] = self._equaliser.feed(values[:, :12], steps)

        self._undecided.put(values)
        speech = self._hangover.feed(snr > ACTIVE_SNR)
        return Cepstra(self._undecided.take(len(speech)), speech)

    def _band_power(self, samples: Floats) -> Floats:
        emphasised = cepstrum.emphasise(self._last_sample.extend(samples[:, None]).T, EMPHASIS)[0]
        frames = self._framer.feed(emphasised)
        offsets = frames.sum(axis=1, keepdims=True) / LENGTH  # removed at once, with no filter to settle
        power = cepstrum.power_spectrum(frames - offsets, _WINDOW, DFT_SIZE)
        return (
            np.add.reduceat(power.take(_BINS, axis=1) * _BIN_WEIGHTS, _FIRST_BINS, axis=1) + _FAINTEST_BANDS
        )


class _MinimumStatistics:
    """The noise power of each band, from the lowest that its smoothed power has lately been."""

    def __init__(self) -> None:
        self._power = Delay(NOISE_SMOOTHING - 1, BANDS, fill=np.inf)
        self._smoothed = Delay(NOISE_MEMORY - 1, BANDS, fill=np.inf)

    def feed(self, power: Floats) -> Floats:
        smoothed = sliding(np.add, self._power.extend(power), NOISE_SMOOTHING) / NOISE_SMOOTHING
        lowest = sliding(np.minimum, self._smoothed.extend(smoothed), NOISE_MEMORY)
        return np.where(np.isinf(lowest), power, lowest * _MEAN_OVER_MINIMUM)
