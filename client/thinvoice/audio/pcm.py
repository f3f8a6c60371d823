"""Uncompressed samples: from bytes in pieces of any size to mono floats."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thinvoice.audio import containers
from thinvoice.audio.samples import Mixer, Samples, check_channels, check_rate
from thinvoice_shared.errors import InputError


def _mu_law(data: bytes) -> NDArray:
    """ITU-T G.711: a sign, a three-bit exponent and a four-bit mantissa, all inverted."""
    code = np.frombuffer(data, np.uint8).astype(np.int32) ^ 0xFF
    magnitude = ((8 * (code & 15) + 132) << (code >> 4 & 7)) - 132
    return np.where(code & 0x80, -magnitude, magnitude) / 2**15


def _a_law(data: bytes) -> NDArray:
    """ITU-T G.711: as mu-law, but with every other bit inverted and a linear first segment."""
    code = np.frombuffer(data, np.uint8).astype(np.int32) ^ 0x55
    exponent, mantissa = code >> 4 & 7, 16 * (code & 15) + 8
    magnitude = np.where(exponent, (mantissa + 256) << exponent >> 1, mantissa)
    return np.where(code & 0x80, magnitude, -magnitude) / 2**15


def _signed_24(data: bytes) -> NDArray:
    widened = np.zeros((len(data) // 3, 4), np.uint8)
    widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
    return widened.view("<i4") / 2**31


ENCODINGS: dict[str, tuple[int, Callable[[bytes], NDArray]]] = {  # bytes a sample, and their decoder
    "u8": (1, lambda data: np.frombuffer(data, np.uint8) / 2**7 - 1),
    "s16le": (2, lambda data: np.frombuffer(data, "<i2") / np.float32(2**15)),
    "s24le": (3, _signed_24),
    "s32le": (4, lambda data: np.frombuffer(data, "<i4") / 2**31),
    "f32le": (4, lambda data: np.frombuffer(data, "<f4")),
    "mulaw": (1, _mu_law),
    "alaw": (1, _a_law),
}


def _check_layout(encoding: str, channels: int) -> None:
    if encoding not in ENCODINGS:
        raise InputError(f"the encoding must be one of {', '.join(ENCODINGS)}, not {encoding!r}")
    check_channels(channels)


@dataclass(frozen=True)
class RawFormat:
    """What a header would have said. Channels are interleaved."""

    encoding: str
    sample_rate: int
    channels: int = 1

    def __post_init__(self) -> None:
        _check_layout(self.encoding, self.channels)
        check_rate(self.sample_rate)

    @classmethod
    def parse(cls, text: str) -> "RawFormat":
        """Read ENCODING:RATE[:CHANNELS], such as "s16le:16000" or arecord's spelling "S16_LE:48000:2"."""
        encoding, *numbers = text.lower().replace("_", "").split(":")
        try:
            return cls(encoding, *map(int, numbers))
        except (TypeError, ValueError):
            raise InputError(
                f"a raw format is ENCODING:RATE[:CHANNELS], such as s16le:16000, not {text!r}"
            ) from None

    @property
    def bytes_per_second(self) -> int:
        return ENCODINGS[self.encoding][0] * self.channels * self.sample_rate


class PcmDecoder:
    """Decodes raw audio, keeping the bytes of a split sample until the rest arrives."""

    def __init__(self, encoding: str = "s16le", channels: int = 1) -> None:
        _check_layout(encoding, channels)
        self._width, self._decode = ENCODINGS[encoding]
        self._channels, self._mixer = channels, Mixer(channels)
        self._head = self._split = b""

    def feed(self, data: bytes | bytearray | memoryview) -> Samples:
        data = bytes(data)
        if len(self._head) < containers.HEAD_BYTES:
            self._head += data[: containers.HEAD_BYTES - len(self._head)]
            if container := containers.identify(self._head):
                raise InputError(
                    f"this is {container}, not raw samples: open it as a file, with no raw format"
                )
        data = self._split + data
        whole = len(data) - len(data) % (self._width * self._channels)
        self._split = data[whole:]
        return self._mixer.feed(self._decode(data[:whole]).reshape(-1, self._channels))
