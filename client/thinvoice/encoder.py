"""From audio to packets, with no connection."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from thinvoice.audio import PcmDecoder, Resampler
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice.packer import Packer
from thinvoice.suppression import SpeechDetector
from thinvoice_shared.codec import Profile, named_profile
from thinvoice_shared.codec.profile import Floats
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, Seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Timeouts

FULL_SCALE = 32768
LOUDEST_FLOAT = 16.0  # headroom for overshoot; beyond it the samples are surely on another scale
LEAST_BATCH: Seconds = 0.05  # a call to the front end costs more than this much audio does


class Encoder:
    """Turns mono audio into packets that cover it without gaps. How it is chunked changes nothing.

    >>> list(Encoder(16000).encode([bytes(32000)]))
    [Packet(frame_offset=0, frames=100, payload=b'')]
    """

    def __init__(
        self,
        sample_rate: int,
        profile: str | Profile = "standard",
        timeouts: Timeouts = Timeouts(),  # noqa: B008 (frozen)
        suppress_silence: bool = True,
    ) -> None:
        self.sample_rate = sample_rate
        self.profile = named_profile(profile) if isinstance(profile, str) else profile
        self._pcm = PcmDecoder()
        self._front_end = FRONT_ENDS[self.profile.front_end]()
        self._resampler = Resampler(sample_rate, self._front_end.sample_rate)
        self._detector = SpeechDetector() if suppress_silence else None
        self._packer = Packer(self.profile, timeouts)
        self._batch: list[Floats] = []
        self._batched = 0
        self._finished = False

    @property
    def position(self) -> Frames:
        """The end of the last packet."""
        return self._packer.position

    def feed(self, samples: ArrayLike | bytes) -> list[Packet]:
        """The packets that `samples` complete: int16, floats from -1 to 1, or bytes of s16le."""
        if self._finished:
            raise InputError("audio was fed after finish(); a new stream needs a new encoder")
        raw = isinstance(samples, bytes | bytearray | memoryview)
        floats = self._pcm.feed(bytes(samples)) if raw else _as_floats(samples)  # type: ignore[arg-type]
        if len(floats):
            self._batch.append(floats)
            self._batched += len(floats)
        if self._batched < LEAST_BATCH * self.sample_rate:
            return []
        return self._pack(self._front_end.feed(self._resample_batch() * FULL_SCALE))

    def finish(self) -> list[Packet]:
        """The remaining packets."""
        if self._finished:
            return []
        self._finished = True
        rest = np.concatenate([self._resample_batch(), self._resampler.finish()])
        features = [self._front_end.feed(rest * FULL_SCALE)] if len(rest) else []
        return self._pack(Features.join([*features, self._front_end.finish()])) + self._packer.finish()

    def encode(self, chunks: Iterable[ArrayLike | bytes]) -> Iterator[Packet]:
        """Feed all the chunks and finish, giving packets as they are made."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _resample_batch(self) -> Floats:
        samples = np.concatenate([np.empty(0, np.float32), *self._batch])
        self._batch, self._batched = [], 0
        return self._resampler.feed(samples)

    def _pack(self, features: Features) -> list[Packet]:
        speech = self._detector.feed(features) if self._detector else np.ones(len(features), bool)
        return self._packer.feed(features.statics, speech)


def _as_floats(samples: ArrayLike) -> Floats:
    """A copy on the ±1 scale, since callers reuse their buffers."""
    array = np.asarray(samples)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"samples must be mono, in one dimension, not of shape {array.shape}")
    if array.dtype.kind == "i" and array.dtype.itemsize == 2:
        return array.astype(np.float32) / FULL_SCALE
    if array.dtype.kind != "f":
        raise InputError(f"samples must be int16, or floats from -1 to 1, not {array.dtype}")
    peak = np.abs(array).max(initial=0)
    if not np.isfinite(peak):
        raise InputError("the samples hold NaN or infinity")
    if peak > LOUDEST_FLOAT:
        raise InputError(
            f"float samples must lie from -1 to 1, but one is {peak:.0f}; divide by {FULL_SCALE}"
        )
    return array.astype(np.float32)
