"""The header of an uncompressed WAV, read without seeking and without trusting its lengths.

A recorder that writes to a pipe, or is killed, cannot go back to fill the lengths in. It leaves zero, a
huge number or the size of its first buffer there. libsndfile would cut such audio short, and on a pipe
it waits for a full buffer, so it reads only the other formats.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from thinvoice.audio.pcm import RawFormat
from thinvoice_shared.errors import InputError, LimitError

LONGEST_HEADER = 16 << 20  # bytes; cover art may come before the samples
MOST_CHUNKS = 1000
UNKNOWN_LENGTH = 0x7FFF0000  # and above: the placeholders of arecord, sox and ffmpeg

_EXTENSIBLE = 0xFFFE
_ENCODINGS = {  # by format tag and bits a sample
    (1, 8): "u8",
    (1, 16): "s16le",
    (1, 24): "s24le",
    (1, 32): "s32le",
    (3, 32): "f32le",
    (6, 8): "alaw",
    (7, 8): "mulaw",
}


@dataclass(frozen=True)
class Header:
    format: RawFormat
    length: int | None  # bytes of samples; None if they run to the end of the input


def read_header(read: Callable[[int], bytes]) -> Header | None:
    """Read up to the first sample. Gives None, having read some way, for any other kind of file."""
    riff = read(12)
    if riff[:4] != b"RIFF" or riff[8:] != b"WAVE":
        return None
    riff_length, position = int.from_bytes(riff[4:8], "little"), 4
    layout = None
    try:
        for _ in range(MOST_CHUNKS):
            name, length = struct.unpack("<4sI", read(8))
            position += 8 + length + length % 2
            if name == b"data":
                if layout is None:
                    raise InputError("the WAV header does not describe its samples")
                other_chunks_follow = position + 8 <= riff_length < UNKNOWN_LENGTH
                return Header(layout, length if other_chunks_follow else None)
            if position > LONGEST_HEADER:
                break
            body = read(length + length % 2)
            if name == b"fmt " and (layout := _layout(body)) is None:
                return None
    except struct.error:
        raise InputError("the WAV file is cut short, in its header") from None
    raise LimitError(f"the WAV header is damaged, or over {LONGEST_HEADER >> 20} MB or {MOST_CHUNKS} chunks")


def _layout(body: bytes) -> RawFormat | None:
    tag, channels, sample_rate, _, block, bits = struct.unpack_from("<HHIIHH", body)
    if tag == _EXTENSIBLE:
        (tag,) = struct.unpack_from("<H", body, 24)
    if (tag, bits) not in _ENCODINGS or 8 * block != bits * channels:
        return None
    return RawFormat(_ENCODINGS[tag, bits], sample_rate, channels)
