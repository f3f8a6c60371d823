"""The ways from audio to a server's features: a front end, and a codec or none."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from thinvoice_shared.codec import FEATURE_SCALE, PACKET_FRAMES, PROFILES, Profile
from thinvoice_shared.frames import FRAMES_PER_SECOND, to_seconds
from thinvoice_train.recipes.material import fit_direct
from thinvoice_train.shards import Shard
from thinvoice_train.studies.btbn.split_vq import SPLITS, SplitVq


class Chain(NamedTuple):
    front_end: str
    codec: Literal["direct", "standard", "low", "split VQ"] | None = None
    levels: int = 4
    """M, whether the client quantises or the server does."""

    def fit(self, training: Sequence[Shard]) -> Profile | SplitVq | None:
        if self.codec == "direct":
            return fit_direct(training, self.levels)
        if self.codec == "split VQ":
            return SplitVq.fit(np.concatenate([statics for shard in training for statics in shard.load()]))
        return PROFILES[self.codec] if self.codec else None


def bit_rate(codec: Profile | SplitVq | None, uncoded: Sequence[Shard]) -> float | None:
    """Of the payloads, with every frame sent."""
    if not isinstance(codec, Profile):
        return FRAMES_PER_SECOND * sum(bits for _, bits in SPLITS) if codec else None
    size, frames, margin = 0, 0, codec.margin
    for statics in (each for shard in uncoded for each in shard.load()):
        padded = np.pad(statics / FEATURE_SCALE, ((margin, margin), (0, 0)), "edge")
        for start in range(0, len(statics), PACKET_FRAMES):
            size += len(codec.encode(padded[start : start + PACKET_FRAMES + 2 * margin]))
        frames += len(statics)
    return 8 * size / to_seconds(frames)
