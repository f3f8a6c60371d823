"""Batches for the network: equal pieces of one long sequence of takes.

Each time that a take is used it gets another tempo and another voice, and then goes through the codec, so no
two epochs hear the same features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thinvoice_server.acoustics.network import beyond
from thinvoice_shared.codec import FEATURE_SCALE, PROFILES, STATICS
from thinvoice_shared.frames import Frames
from thinvoice_train.network.targets import PAUSE, STEP, LabelledShard, LabelledTake

PIECE_STEPS = 256
EDGE_DROP = 4 * FEATURE_SCALE
"""17 dB: see `Network.edge_drop`."""
_SHARDS_IN_MEMORY = 40
_LOW_SHARE = 0.22
"""Of the takes, these go through the `low` profile."""
_SHORT_TAKE: Frames = 300
_MASKS_PER_PIECE, _LONGEST_MASK = 4, 12
_BANDS = (np.arange(26) + 0.5) / 26
_ORDERS = np.arange(1, STATICS)[:, None]


class Batch(NamedTuple):
    statics: np.ndarray
    """float32 (pieces, frames, 13), standardised, with the context that the network needs at both ends."""
    states: np.ndarray
    """(pieces, PIECE_STEPS)"""


@dataclass(frozen=True)
class Pieces:
    left_context: Frames
    right_context: Frames
    """Beyond a piece's last frame."""
    mean: np.ndarray
    deviation: np.ndarray
    batch: int

    def __call__(self, shards: Sequence[LabelledShard], seed: int) -> Iterator[Batch]:
        """One pass over the shards, in a seeded order."""
        random, frames = np.random.default_rng(seed), PIECE_STEPS * STEP
        for chosen in np.array_split(random.permutation(len(shards)), -(-len(shards) // _SHARDS_IN_MEMORY)):
            statics, states = self._join([take for index in chosen for take in shards[index].load()], random)
            order = random.permutation(len(states) // frames)
            for some in np.split(order, range(self.batch, len(order) - self.batch // 2, self.batch)):
                x = statics[
                    some[:, None] * frames + np.arange(self.left_context + frames + self.right_context)
                ]
                x = ((x - self.mean) / self.deviation).astype(np.float32)
                yield Batch(_mask(x, random), states.reshape(-1, frames)[some, ::STEP])

    def _join(self, takes: list[LabelledTake], random: np.random.Generator) -> LabelledTake:
        """Some takes are followed by what the server puts around a run; the others by the next take, which is free."""
        parts, apart = [], False
        for index in random.permutation(len(takes)):
            statics, states = _perturb(takes[index], random)
            before = self.left_context // 2 if apart else 0
            apart = random.random() < (0.6 if len(states) < _SHORT_TAKE else 0.3)
            after = self.right_context + 4 if apart else 0
            ends = (
                beyond(statics[:1], EDGE_DROP).repeat(before, 0),
                beyond(statics[-1:], EDGE_DROP).repeat(after, 0),
            )
            parts.append(
                (
                    np.concatenate((ends[0], statics, ends[1])),
                    np.pad(states, (before, after), constant_values=PAUSE),
                )
            )
        statics, states = map(np.concatenate, zip(*parts, strict=True))
        extra = -len(states) % (PIECE_STEPS * STEP)
        return LabelledTake(
            np.pad(statics, ((self.left_context, extra + self.right_context), (0, 0)), "edge"),
            np.pad(states, (0, extra), constant_values=PAUSE),
        )


def _perturb(take: LabelledTake, random: np.random.Generator) -> LabelledTake:
    tempo = random.uniform(0.86, 1.16) if random.random() < 0.4 else 1.0
    frames = np.arange(0, len(take.states) - 0.01, tempo).astype(int)
    statics = take.statics[frames] / FEATURE_SCALE
    if random.random() < 0.6:
        cepstra = statics[:, :-1]
        cepstra += (cepstra - cepstra.mean(axis=0)) @ (_another_voice(random) - np.eye(STATICS - 1))
    profile = PROFILES["low" if random.random() < _LOW_SHARE else "standard"]
    return LabelledTake(profile.round_trip(statics), take.states[frames])


def _another_voice(random: np.random.Generator) -> np.ndarray:
    """A matrix for c1..c12 that bends the mel axis, as another vocal tract would, and may dull a few bands."""
    bent = _BANDS + random.normal(0, [0.014, 0.006]) @ np.sin(np.pi * _ORDERS[:2] * _BANDS)
    contrast = np.full(len(_BANDS), random.uniform(0.88, 1.12))
    if random.random() < 0.5:
        contrast[np.abs(_BANDS - random.random()) < random.uniform(0, 0.1)] *= random.random()
    return np.cos(np.pi * _ORDERS * bent) * contrast @ np.cos(np.pi * _ORDERS * _BANDS).T * (2 / len(_BANDS))


def _mask(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Hide a few short stretches of each piece behind their mean, and tilt its channel a little."""
    for piece in x:
        mean = piece.mean(axis=0)
        for start in random.integers(0, len(piece) - _LONGEST_MASK, _MASKS_PER_PIECE):
            piece[start : start + random.integers(0, _LONGEST_MASK)] = mean
    return x + random.normal(0, 0.15, (len(x), 1, STATICS)).astype(np.float32)
