"""The `standard` and `low` profiles: transform coding over a whole packet.

A fixed rotation of the weighted statics gives 13 uncorrelated *channels*. A cosine transform along the
packet splits each into modulation frequencies, of which the slower ones are kept. One uniform quantiser
then spends few bits where the variance is small, and mostly none.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np

from thinvoice_shared.codec.entropy import MAX_VALUE, PACKET_FRAMES, Distributions, Integers
from thinvoice_shared.codec.profile import (
    BLOCK_FRAMES,
    FEATURE_SCALE,
    STATICS,
    Decoded,
    Floats,
    Profile,
    saturate,
)
from thinvoice_shared.codec.tables import (
    COSINE_BITS,
    LEVEL_BITS,
    SYNTHESIS_BITS,
    Grid,
    Tables,
    Transform,
    built_in,
)
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames


def analyse(statics: Floats, transform: Transform, cosines: Integers) -> Floats:
    """Whole blocks (..., frames, STATICS) to coefficients (..., rows, channels), in units of a level."""
    channels = (np.asarray(statics, np.float64) * FEATURE_SCALE - transform.mean) @ transform.analysis
    return cosines * 2.0 ** (LEVEL_BITS - COSINE_BITS) @ channels


def quantise(coefficients: Floats, steps: Integers, rounding: Integers) -> Integers:
    sizes = np.fmin((np.abs(coefficients) + rounding) / steps[:, None], MAX_VALUE)
    return np.copysign(sizes, coefficients).astype(np.int64)


def synthesise(values: Integers, transform: Transform, grid: Grid) -> Decoded:
    """Values (..., rows, channels) to statics (..., frames, STATICS).

    This is integer arithmetic, held in doubles for speed. No sum reaches 2^53, so it is exact in any order.
    """
    levels = np.sign(values) * (grid.first - grid.further) + values * grid.further
    sums = grid.cosines.T.astype(np.float64) @ (levels.astype(np.float64) @ transform.synthesis)
    return saturate(
        np.floor(sums * 2.0 ** -(COSINE_BITS + LEVEL_BITS + SYNTHESIS_BITS) + 0.5) + transform.mean
    )


class TransformProfile(Profile):
    def __init__(self, name: str, tables: Tables) -> None:
        self.name = name
        self.id = f"{name}-{tables.version}"
        self.front_end = tables.front_end
        self._transform = tables.profiles[name]
        self._distributions = tables.distributions(name)

    def round_trip(self, statics: Floats) -> Decoded:
        whole = len(statics) - len(statics) % PACKET_FRAMES
        packets = statics[:whole].reshape(-1, PACKET_FRAMES, STATICS)
        parts = [self._reconstruct(PACKET_FRAMES, self._quantise(packets)).reshape(whole, STATICS)]
        if whole < len(statics):
            parts.append(self._reconstruct(len(statics) - whole, self._quantise(statics[whole:])))
        return np.concatenate(parts)

    def _grid(self, frames: Frames) -> Grid:
        return self._transform.grids[(frames - 1) // BLOCK_FRAMES]

    def _entropy_model(self, frames: Frames) -> tuple[Integers, Distributions]:
        return self._grid(frames).weights, self._distributions

    def _quantise(self, statics: Floats) -> Integers:
        frames = statics.shape[-2]
        grid = self._grid(frames)
        if frames % BLOCK_FRAMES:  # fill the last block with its last frame
            statics = statics.take(np.arange(grid.cosines.shape[1]), axis=-2, mode="clip")
        return quantise(analyse(statics, self._transform, grid.cosines), grid.steps, grid.rounding)

    def _reconstruct(self, frames: Frames, values: Integers) -> Decoded:
        return synthesise(values, self._transform, self._grid(frames))[..., :frames, :]


class _BuiltInProfiles(Mapping[str, Profile]):
    """Reads the tables at first use, so that importing is quick and fitting needs no earlier tables."""

    _load: Callable[[str], Profile] = staticmethod(cache(lambda name: TransformProfile(name, built_in())))

    def __getitem__(self, name: str) -> Profile:
        return self._load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(built_in().profiles)

    def __len__(self) -> int:
        return len(built_in().profiles)


PROFILES: Mapping[str, Profile] = _BuiltInProfiles()


def named_profile(name: str) -> Profile:
    """A built-in profile, or an error that lists them."""
    if name not in PROFILES:
        raise InputError(
            f"no profile {name!r} is built in: choose {' or '.join(PROFILES)} "
            "('direct' needs a model's thresholds)"
        )
    return PROFILES[name]
