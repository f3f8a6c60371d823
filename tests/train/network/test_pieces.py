from dataclasses import dataclass

import numpy as np

from thinvoice_shared.codec import FEATURE_SCALE, STATICS
from thinvoice_train.network.pieces import PIECE_STEPS, Pieces
from thinvoice_train.network.targets import PAUSE, STEP, LabelledTake


@dataclass
class Staircases:
    """Takes whose energy says which state they are in."""

    seed: int

    def load(self):
        random, takes = np.random.default_rng(self.seed), []
        for length in random.integers(1, 9, 40):
            states = random.integers(1, 5, length).repeat(37)
            statics = np.zeros((len(states), STATICS), np.int16)
            statics[:, -1] = (10 + 3 * states) * FEATURE_SCALE
            takes.append(LabelledTake(statics, states))
        return takes


def test_labels_stay_with_their_frames_through_tempo_codec_and_padding():
    pieces = Pieces(
        left_context=21, right_context=11, mean=np.zeros(STATICS), deviation=np.ones(STATICS), batch=4
    )
    statics, states = map(np.concatenate, zip(*pieces([Staircases(0), Staircases(1)], seed=0), strict=True))
    assert statics.shape[1] == 21 + PIECE_STEPS * STEP + 11

    def agreement(shift):
        heard = np.rint((statics[:, 21 + shift :: STEP, -1][:, :PIECE_STEPS] / FEATURE_SCALE - 10) / 3)
        return (heard == states)[states != PAUSE].mean()

    assert agreement(0) > max(0.9, agreement(-2), agreement(2))
    assert 0 < (states == PAUSE).mean() < 0.2
