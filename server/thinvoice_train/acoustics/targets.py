"""What the time-delay network learns from, and the layout of what it gives. None of this needs PyTorch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thinvoice_shared.frames import Frames
from thinvoice_train.checkpoints import read
from thinvoice_train.extraction import Shard

BOTTLENECK = 65
"""An observation begins with these, five streams for the BTBN mixtures, and ends with the articulatory logits."""
STEP: Frames = 2
UNLABELLED = -1


@dataclass(frozen=True)
class NetworkShape:
    width: int = 192
    hidden: int = 320
    blocks: int = 6
    epochs: int = 12


@dataclass(frozen=True)
class LabelledShard:
    """Any copy of a shard, with the tied states that were aligned to its clean copy."""

    shard: Shard
    alignments: Path

    def load(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The statics of each aligned utterance, and a state for each step, stretched to the copy's speed."""
        aligned, examples = read(self.alignments), []
        for utterance, statics, speed in zip(
            self.shard.utterances, self.shard.load(), self.shard.speeds, strict=True
        ):
            if (states := aligned.get(utterance.id)) is not None:
                clean_steps = ((np.arange(-(-len(statics) // STEP)) + 0.5) * speed).astype(int)
                examples.append((statics, states[np.minimum(clean_steps, len(states) - 1)]))
        return examples
