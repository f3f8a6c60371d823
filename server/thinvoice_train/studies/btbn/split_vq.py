"""A fixed-rate split vector quantiser of ETSI's structure, as the baseline for our codec: 44 bits a frame.

Each pair of cepstra gets six bits. ETSI's seventh pair, c0 and lnE, gets eight; our front ends have merged those
two already, so the merged energy has the eight bits to itself. The codebooks are fitted here, by k-means.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from thinvoice_shared.codec import FEATURE_SCALE, to_fixed

SPLITS = [(slice(first, first + 2), 6) for first in range(0, 12, 2)] + [(slice(12, 13), 8)]
_MOST_FRAMES = 30_000


@dataclass(frozen=True)
class SplitVq:
    codebooks: tuple[np.ndarray, ...]

    @classmethod
    def fit(cls, statics: np.ndarray) -> "SplitVq":
        """On statics in fixed point. They are dithered within its unit, so that no two codewords start alike."""
        random, sample = np.random.default_rng(0), statics[:: 1 + len(statics) // _MOST_FRAMES]
        sample = (sample + random.uniform(-0.5, 0.5, sample.shape)) / FEATURE_SCALE
        return cls(
            tuple(kmeans2(sample[:, split], 2**bits, 30, minit="points", seed=0)[0] for split, bits in SPLITS)
        )

    def round_trip(self, statics: np.ndarray) -> np.ndarray:
        """As a profile's: from real statics to the decoded ones in fixed point."""
        parts = zip(SPLITS, self.codebooks, strict=True)
        return to_fixed(np.hstack([book[vq(statics[:, split], book)[0]] for (split, _), book in parts]))
