"""What the time-delay network learns from, and the layout of what it gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_shared.frames import Frames
from thinvoice_train.checkpoints import read
from thinvoice_train.shards import Shard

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
    hmms: HmmSet

    def load(self) -> list[LabelledTake]:
        aligned, label, labelled = read(self.alignments), label_of_state(self.hmms), []
        for utterance, rows in zip(self.shard.utterances, self.shard.load_rows(), strict=True):
            if (states := aligned.get(utterance.id)) is not None:
                labels = np.pad(label[states], 1, constant_values=PAUSE)
                labelled += [
                    LabelledTake(take.statics, labels.take(take.origins // STEP + 1, mode="clip"))
                    for take in rows.takes()
                ]
        return labelled


def label_of_state(hmms: HmmSet) -> np.ndarray:
    """int32 (states,): what the network is taught to call each tied state."""
    return np.where(hmms.is_pause, PAUSE, np.arange(hmms.states, dtype=np.int32))
