"""The advanced front end, ETSI ES 202 050, at 8 kHz.

    two Wiener stages → offset compensation → waveform processing → cepstrum → blind equalisation
           └→ activity measures → hangover → speech flag

Two habits of ETSI's program are left out: it passes leading blocks of exact zeros by, with all-zero
features, and its block counter overflows after five and a half minutes.
"""

import numpy as np

from thinvoice.frontend import cepstrum, waveform
from thinvoice.frontend.activity import ActivityMeasures
from thinvoice.frontend.equaliser import Equaliser
from thinvoice.frontend.features import Cepstra, Floats
from thinvoice.frontend.framing import Framer, Queue
from thinvoice.frontend.hangover import LOOK_AHEAD, Hangover
from thinvoice.frontend.offset import OffsetFilter
from thinvoice.frontend.wiener import BLOCK, FirstStage, SecondStage

SAMPLE_RATE = 8000
LENGTH, DFT_SIZE = 200, 256
ACTIVITY_LEAD = 4  # frame m takes the activity of block m + 4

_WINDOW = cepstrum.centred_window(LENGTH, 0.54)
_BANK = cepstrum.mel_bank(SAMPLE_RATE, DFT_SIZE)
_COSINES = cepstrum.cosine_basis()
FLAT_SPECTRUM = (_COSINES @ np.log(_BANK.sum(axis=1)))[:12]


def power_cepstra(frames: Floats) -> Floats:
    """(frames, 14) c1..c12, c0 and lnE of frames that each begin with the sample before them."""
    log_energy = cepstrum.floored_log(cepstrum.energy(frames[:, 1:]), -50)
    power = cepstrum.power_spectrum(cepstrum.emphasise(frames, 0.9), _WINDOW, DFT_SIZE)
    log_bands = cepstrum.floored_log(cepstrum.project(power, _BANK), -10)
    return np.column_stack([cepstrum.project(log_bands, _COSINES), log_energy])


class AdvancedAnalyser:
    sample_rate = SAMPLE_RATE

    def __init__(self) -> None:
        self._first, self._second = FirstStage(), SecondStage()
        self._offset = OffsetFilter(1 - 1 / 1024, BLOCK)
        self._framer = Framer(LENGTH + 1, BLOCK, history=1)
        self._equaliser = Equaliser(FLAT_SPECTRUM)
        self._measures, self._hangover = ActivityMeasures(), Hangover(long_after_early_speech=50)
        self._undecided = Queue(14)
        self._blocks = 0
        self._latest_activity = np.empty(0, bool)

    def feed(self, samples: Floats) -> Cepstra:
        first = self._first.feed(samples)
        frames = self._framer.feed(self._offset.feed(self._second.feed(first)))
        values = power_cepstra(np.column_stack([frames[:, 0], waveform.process(frames[:, 1:])]))
        steps = 9 / 1024 * np.clip(values[:, 13] - 211 / 64, 0, 1)
        values[:, :12] = self._equaliser.feed(values[:, :12], steps)
        self._undecided.put(values)

        active = self._measures.feed(first)[max(ACTIVITY_LEAD - self._blocks, 0) :].max(axis=1)
        self._blocks += len(first.sustained)
        self._latest_activity = np.concatenate([self._latest_activity, active])[-LOOK_AHEAD - 1 :]
        speech = self._hangover.feed(active)
        return Cepstra(self._undecided.take(len(speech)), speech)

    def finish(self) -> Cepstra:
        """The frames that wait for their flag, for which the standard replays older activity.

        The filters are not flushed: B blocks of input give B - 6 frames in all.
        """
        speech = self._hangover.feed(np.resize(self._latest_activity, LOOK_AHEAD))
        return Cepstra(self._undecided.take(len(speech)), speech)
