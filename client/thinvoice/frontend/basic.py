"""The basic front end, ETSI ES 201 108: mel cepstra of the magnitude spectrum."""

import math

import numpy as np

from thinvoice.frontend import cepstrum
from thinvoice.frontend.features import Cepstra, Floats
from thinvoice.frontend.framing import Framer
from thinvoice.frontend.offset import OffsetFilter

SIZES = {8000: (200, 80, 256), 11000: (256, 110, 256), 16000: (400, 160, 512)}  # frame, shift, DFT
LOG_FLOOR = -50


class BasicAnalyser:
    """The standard has no voice activity detector, so every frame is flagged as speech."""

    def __init__(self, sample_rate: int = 8000) -> None:
        self.sample_rate = sample_rate
        length, shift, self._dft_size = SIZES[sample_rate]
        self._offset = OffsetFilter(0.999, block=math.gcd(length, shift))
        self._framer = Framer(length + 1, shift, history=1)
        self._window = np.hamming(length)
        self._bank = cepstrum.mel_bank(sample_rate, self._dft_size)
        self._cosines = cepstrum.cosine_basis()

    def feed(self, samples: Floats) -> Cepstra:
        frames = self._framer.feed(self._offset.feed(samples))
        log_energy = cepstrum.floored_log(cepstrum.energy(frames[:, 1:]), LOG_FLOOR)
        power = cepstrum.power_spectrum(cepstrum.emphasise(frames, 0.97), self._window, self._dft_size)
        log_bands = cepstrum.floored_log(cepstrum.project(np.sqrt(power), self._bank), LOG_FLOOR)
        values = np.column_stack([cepstrum.project(log_bands, self._cosines), log_energy])
        return Cepstra(values, np.ones(len(values), bool))
