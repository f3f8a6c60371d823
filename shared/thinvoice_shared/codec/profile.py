"""What every profile of the codec does."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thinvoice_shared.codec import entropy
from thinvoice_shared.codec.entropy import PACKET_FRAMES as PACKET_FRAMES
from thinvoice_shared.codec.entropy import Distributions, Integers
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames

Floats: TypeAlias = NDArray[np.floating[Any]]
Decoded: TypeAlias = NDArray[np.int16]

STATICS = 13
"""Features of a frame: the cepstra c1 to c12, then the energy."""
BLOCK_FRAMES = 16
FEATURE_SCALE = 64
"""Decoded statics count units of 1 / FEATURE_SCALE."""


def saturate(values: Floats) -> Decoded:
    return np.minimum(np.maximum(values, -32768.0), 32767.0).astype(np.int16)


def to_fixed(statics: Floats) -> Decoded:
    """Statics in the units of decoded ones, without going through the codec."""
    return saturate(np.rint(np.asarray(statics, np.float64) * FEATURE_SCALE))


class Profile(ABC):
    """One way to turn 1 to PACKET_FRAMES frames into a grid of integers, and so into bytes, and back."""

    name: str
    id: str
    """Fixes the front end and the tables: equal ids decode equal bytes to equal features."""
    front_end: str
    margin: Frames = 0
    """Frames that `encode` needs on each side of those that it codes."""

    frame_count = staticmethod(entropy.frame_count)

    def encode(self, statics: Floats) -> bytes:
        """The payload for `statics` (margin + frames + margin, STATICS)."""
        frames = len(statics) - 2 * self.margin
        if not 0 < frames <= PACKET_FRAMES:
            raise InputError(f"a packet holds 1 to {PACKET_FRAMES} frames, not {frames}")
        return entropy.encode(frames, self._quantise(statics), *self._entropy_model(frames))

    def decode(self, payload: bytes) -> Decoded:
        frames = self.frame_count(payload)
        return self._reconstruct(frames, entropy.decode(payload, *self._entropy_model(frames)))

    @abstractmethod
    def round_trip(self, statics: Floats) -> Decoded:
        """What a server decodes when a run of speech is cut into packets from its start, but faster."""

    @abstractmethod
    def _entropy_model(self, frames: Frames) -> tuple[Integers, Distributions]: ...

    @abstractmethod
    def _quantise(self, statics: Floats) -> Integers: ...

    @abstractmethod
    def _reconstruct(self, frames: Frames, values: Integers) -> Decoded: ...

    def __repr__(self) -> str:
        return f"<Profile {self.id}>"
