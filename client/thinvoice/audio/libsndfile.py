"""FLAC, Ogg, MP3 and the rarer formats, by soundfile."""

import os
from collections.abc import Iterator
from typing import IO, Self

import soundfile
from numpy.typing import NDArray

from thinvoice_shared.errors import InputError


class SequentialFile(soundfile.SoundFile):
    @classmethod
    def open(cls, stream: IO[bytes]) -> Self | None:
        """None if libsndfile cannot read it. The content decides the format, never the file's name."""
        try:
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
