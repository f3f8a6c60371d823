"""What is done to a test corpus before any recogniser hears it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from thinvoice.audio import resample
from thinvoice_train.corpora import Report, Utterance, load_audio, refuse
from thinvoice_train.noise import Decibels, FixedNoise, amplitude, digitise


@dataclass(frozen=True)
class Conditions:
    noise: FixedNoise | None = None
    gain: Decibels = 0.0
    rate: int | None = None
    """Resample to this, as if the device had recorded at it."""
    limit: int | None = None
    """Take only this many utterances, evenly spread over the corpus."""

    def select(self, corpus: Sequence[Utterance]) -> dict[Utterance, int]:
        """The utterances to use, each with its index in the whole corpus, which fixes its noise."""
        count = min(len(corpus), self.limit or len(corpus))
        indices = (step * len(corpus) // count for step in range(count))
        return {corpus[index]: index for index in indices}

    def load(
        self, selection: Mapping[Utterance, int], report: Report = refuse
    ) -> Iterator[tuple[Utterance, np.ndarray, int]]:
        """As `load_audio`, but what a 16-bit device would record in these conditions."""
        for utterance, samples, rate in load_audio(selection, report):
            if self.noise:
                samples = self.noise.add(selection[utterance], samples, rate)
            if self.rate:
                samples, rate = resample(samples, rate, self.rate), self.rate
            yield utterance, digitise(samples * amplitude(self.gain)), rate


AS_RECORDED = Conditions()
