"""FLAC, Ogg, MP3 and the rarer formats, by soundfile."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Self

import soundfile
from numpy.typing import NDArray

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds

_UNKNOWN_FRAMES = 2**63 - 1
"""SF_COUNT_MAX: what libsndfile gives for a FLAC that was written to a pipe."""


class SequentialFile(soundfile.SoundFile):
    @classmethod
    def open(cls, stream: IO[bytes], container: str | None) -> Self | None:
        """None if libsndfile cannot read it. The content decides the format, never the file's name."""
        try:
            if container == "MP3" and not _states_its_length(stream):
                return cls(_OverstatedFile(stream))
            return cls(os.dup(stream.fileno()))  # libsndfile closes it, also when it fails
        except soundfile.LibsndfileError:
            return None

    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, which restarts an MP3 decoder with a click."""
        return False

    def chunks(self, size: int) -> Iterator[NDArray]:
        """(samples, channels) arrays of at most `size` samples."""
        position = 0
        try:
            while len(chunk := self.read(size, "float32", always_2d=True)):
                position += len(chunk)
                yield chunk
        except soundfile.LibsndfileError as error:
            seconds = position / self.samplerate
            raise InputError(f"damaged or cut short after {seconds:.1f} s ({error.error_string})") from None


def stated_length(file: soundfile.SoundFile) -> Seconds | None:
    """Of a file that was opened by its name. None where its header gives none, and only decoding would tell."""
    if file.format == "MP3":
        with Path(file.name).open("rb") as mp3:
            if not _states_its_length(mp3):
                return None
    return file.frames / file.samplerate if 0 < file.frames < _UNKNOWN_FRAMES else None


def _states_its_length(mp3: IO[bytes]) -> bool:
    """Whether the first frame, after any ID3 tag, is a Xing or Info header."""
    head = mp3.read(10)
    start = 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])) if head[:3] == b"ID3" else 0
    mp3.seek(start)
    first_frame = mp3.read(64)
    mp3.seek(0)
    return b"Xing" in first_frame or b"Info" in first_frame


class _OverstatedFile:
    """Seems longer than it is. Without a stated length, libsndfile guesses one from the size of an MP3
    and its first frame, and stops there: too early, if the bit rate varies."""

    MOST_BIT_RATE_RATIO = 20

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._size = self.MOST_BIT_RATE_RATIO * os.fstat(stream.fileno()).st_size
        self.tell = stream.tell

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return self._stream.seek(self._size + offset)
        return self._stream.seek(offset, whence)

    def read(self, count: int) -> bytes:
        at_the_false_end = self.tell() + count == self._size  # where the decoder looks for a tag
        return bytes(count) if at_the_false_end else self._stream.read(count)
