"""What front ends give: a row of numbers and a speech flag for every 10 ms frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thinvoice_shared.codec import STATICS

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Features:
    statics: Floats  # (frames, 13): c1..c12, then the merged energy term
    speech: Flags  # (frames,)

    def __len__(self) -> int:
        return len(self.speech)

    def __getitem__(self, frames: slice) -> "Features":
        return Features(self.statics[frames], self.speech[frames])

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        return Features(
            np.concatenate([np.empty((0, STATICS)), *(part.statics for part in parts)]),
            np.concatenate([np.empty(0, bool), *(part.speech for part in parts)]),
        )


@dataclass(frozen=True)
class Cepstra:
    """Frames as the ETSI standards define them."""

    values: Floats  # (frames, 14): c1..c12, c0, lnE
    speech: Flags  # (frames,)

    def merge_energy(self) -> Features:
        """Fold c0 and lnE into one term, as the server side of ES 202 050 does."""
        energy = 0.6 * self.values[:, 12] / 23 + 0.4 * self.values[:, 13]
        return Features(np.column_stack([self.values[:, :12], energy]), self.speech)


class Analyser(Protocol):
    """A front end proper, which may assume noise at the start of a stream and drop frames at its end."""

    sample_rate: int

    def feed(self, samples: Floats) -> Cepstra:
        """The frames that `samples`, on the 16-bit scale, complete."""
