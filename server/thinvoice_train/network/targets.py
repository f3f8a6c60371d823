"""What the time-delay network learns from, and the layout of what it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thinvoice_shared.frames import Frames
from thinvoice_train.checkpoints import read
from thinvoice_train.extraction import Shard

BOTTLENECK = 104
"""An observation begins with these, for the BTBN mixtures, and ends with the articulatory logits."""
GAIN = 2.0
"""Brings the squashed bottleneck to about unit variance."""
STEP: Frames = 2
PAUSE = 0
"""The label of all the states of a pause: nothing in the sound tells them apart."""


@dataclass(frozen=True)
class NetworkShape:
    width: int = 224
    hidden: int = 288
    blocks: int = 8
    epochs: int = 12


class LabelledTake(NamedTuple):
    statics: np.ndarray
    states: np.ndarray
    """One for each frame."""


@dataclass(frozen=True)
class LabelledShard:
    """Any copy of a shard, with the tied states that were aligned to its clean copy."""

    shard: Shard
    alignments: Path
    pause_states: int
    """They come first."""

    def load(self) -> list[LabelledTake]:
        aligned, labelled = read(self.alignments), []
        for utterance, takes in zip(self.shard.utterances, self.shard.load_takes(), strict=True):
            if (states := aligned.get(utterance.id)) is not None:
                states = np.pad(np.where(states < self.pause_states, PAUSE, states), 1, constant_values=PAUSE)
                labelled += [
                    LabelledTake(statics, states.take(origins // STEP + 1, mode="clip"))
                    for statics, origins in takes
                ]
        return labelled
