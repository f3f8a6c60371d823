"""From audio to packets, with no connection."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from thinvoice.audio import PcmDecoder, Resampler
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice.frontend.features import Flags
from thinvoice.suppression import LEAD_IN, LEAST_LEAD_IN, CountSchedule, SpeechDetector
from thinvoice_shared.codec import BLOCK_FRAMES, PACKET_FRAMES, STATICS, Profile, named_profile
from thinvoice_shared.codec.profile import Floats
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, Seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Timeouts

FULL_SCALE = 32768
LOUDEST_FLOAT = 16.0  # headroom for overshoot; beyond it the samples are surely on another scale
LEAST_BATCH: Seconds = 0.05  # a call to the front end costs more than this much audio does
TOO_SHORT_TO_JUDGE: Frames = 60  # such a stream may be one vowel, with no background to tell it from


class Encoder:
    """Turns mono audio into packets that cover it without gaps. How it is chunked changes nothing.

    >>> encoder = Encoder(16000)
    >>> encoder.feed(bytes(32000)) + encoder.finish()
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
        self._packer = _Packer(self.profile, CountSchedule(timeouts))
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


class _Packer:
    """Cuts runs into packets, and silence into counts.

    Each message costs as much as a packet's payload, so packets that can share one do. A pause ends its run
    only when the first count is due, and the count before a run waits for the run's first packet.
    """

    def __init__(self, profile: Profile, schedule: CountSchedule) -> None:
        self.position: Frames = 0
        self._profile = profile
        self._schedule = schedule
        self._statics = np.empty((0, STATICS))
        self._first: Frames = 0  # the frame that _statics begins with
        self._waiting = np.empty(0, bool)  # the flags from _now on, until the profile has its margin
        self._now: Frames = 0
        self._run_start: Frames | None = None
        self._speech_end: Frames = 0

    def feed(self, statics: Floats, speech: Flags) -> list[Packet]:
        self._statics = np.concatenate([self._statics, statics])
        self._waiting = np.concatenate([self._waiting, speech])
        return self._advance(len(self._waiting) - self._profile.margin)

    def finish(self) -> list[Packet]:
        packets = self._advance(len(self._waiting))
        if not self._speech_end and self._now <= TOO_SHORT_TO_JUDGE and not self.position:
            self._run_start = 0
            packets += self._speech(0)
        return packets + self._end_run(self._now) + self._count_to(self._now)

    def _advance(self, frames: Frames) -> list[Packet]:
        if frames <= 0:
            return []
        speech, self._waiting = self._waiting[:frames], self._waiting[frames:]
        packets = []
        for start, stop in pairwise([0, *(np.flatnonzero(speech[1:] != speech[:-1]) + 1).tolist(), frames]):
            packets += self._speech(stop - start) if speech[start] else self._silence(stop - start)
        keep = max(self._now - 2 * PACKET_FRAMES, self._first)  # an open packet, a pause and a margin
        self._statics, self._first = self._statics[keep - self._first :], keep
        return packets

    def _speech(self, frames: Frames) -> list[Packet]:
        if self._run_start is None:
            self._run_start = max(self._now - LEAD_IN, self.position)
        self._speech_end = self._now = self._now + frames
        packets = []
        while (start := max(self.position, self._run_start)) + PACKET_FRAMES <= self._now:
            packets += self._code(start, start + PACKET_FRAMES)
        return packets

    def _silence(self, frames: Frames) -> list[Packet]:
        if self._run_start is not None and self._speech_end == self._now:
            self._schedule.pause(self._run_start, self._now)
        self._now += frames
        packets = []
        while (
            due := self._schedule.next_after(max(self.position, self._speech_end))
        ) + LEAST_LEAD_IN <= self._now:
            packets += self._end_run(due) + self._count_to(due)
        return packets

    def _end_run(self, limit: Frames) -> list[Packet]:
        if self._run_start is None:
            return []
        start, self._run_start = max(self.position, self._run_start), None
        # A block costs the same however much of it is used, so the hang-over fills it.
        end = min(self._speech_end + (start - self._speech_end) % BLOCK_FRAMES, limit)
        return self._code(start, end) if start < end else []

    def _code(self, start: Frames, end: Frames) -> list[Packet]:
        rows = np.arange(start - self._profile.margin, end + self._profile.margin) - self._first
        payload = self._profile.encode(self._statics.take(rows, axis=0, mode="clip"))
        packets = [*self._count_to(start), Packet(start, end - start, payload)]
        self.position = end
        return packets

    def _count_to(self, end: Frames) -> list[Packet]:
        start, self.position = self.position, end
        return [Packet(start, end - start)] if start < end else []
