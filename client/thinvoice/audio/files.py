"""Audio from a file or a pipe, in memory that does not grow with its length."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np

from thinvoice.audio import containers, wav
from thinvoice.audio.pcm import PcmDecoder, RawFormat
from thinvoice.audio.samples import Mixer, Samples, check_rate
from thinvoice.audio.source import AudioSource
from thinvoice_shared.errors import InputError, ThinvoiceError

CHUNKS_PER_SECOND = 2


def open_audio(path: str | os.PathLike[str], raw: RawFormat | None = None) -> AudioSource:
    """Open a file, a named pipe or, as "-", standard input. Audio without a header needs `raw`."""
    return _AudioFile(path, raw)


def read(path: str | os.PathLike[str]) -> tuple[Samples, int]:
    """All the samples of a file, and their rate."""
    with open_audio(path) as source:
        return np.concatenate([np.empty(0, np.float32), *source]), source.sample_rate


class _AudioFile(AudioSource):
    def __init__(self, path: str | os.PathLike[str], raw: RawFormat | None) -> None:
        self.name = "standard input" if path == "-" else os.fspath(path)
        self._head = bytearray()  # what has been read in search of a header
        self._resources = ExitStack()
        with self._naming_errors(), self._resources:  # closes what was opened, unless all goes well
            # Unbuffered, so that a read gives what a live recorder has written so far.
            stream = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
            self._stream = self._resources.enter_context(stream)
            header = wav.Header(raw, length=None) if raw else wav.read_header(self._read_head)
            self._chunks = self._open_pcm(header) if header else self._open_with_libsndfile()
            self._resources = self._resources.pop_all()

    def __iter__(self) -> Iterator[Samples]:
        with self._naming_errors():
            for chunk in self._chunks:
                if len(chunk):
                    yield chunk

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror or error}") from None
        except ThinvoiceError as error:
            raise type(error)(f"{self.name}: {error}") from None

    def _read_head(self, count: int) -> bytes:
        start = len(self._head)
        while (missing := start + count - len(self._head)) and (data := self._stream.read(missing)):
            self._head += data
        return bytes(self._head[start:])

    def _open_pcm(self, header: wav.Header) -> Iterator[Samples]:
        self.sample_rate = header.format.sample_rate
        decoder = PcmDecoder(header.format.encoding, header.format.channels)
        size = header.format.bytes_per_second // CHUNKS_PER_SECOND
        return map(decoder.feed, _pieces(self._stream, size, header.length))

    def _open_with_libsndfile(self) -> Iterator[Samples]:
        from thinvoice.audio.libsndfile import SequentialFile  # WAV alone spares the library's start-up

        self._read_head(max(0, containers.HEAD_BYTES - len(self._head)))
        container = containers.identify(bytes(self._head))
        if not self._head:
            raise InputError("it is empty")
        if container in containers.NEED_CONVERSION or not (container or self._stream.seekable()):
            raise InputError(_advice(container))
        sound = SequentialFile.open(self._rewound(), container)
        if sound is None:
            raise InputError(_advice(container))
        self._resources.enter_context(sound)
        check_rate(sound.samplerate)
        self.sample_rate = sound.samplerate
        return map(Mixer(sound.channels).feed, sound.chunks(self.sample_rate // CHUNKS_PER_SECOND))

    def _rewound(self) -> IO[bytes]:
        """The input from its first byte. Compressed formats need to seek, so a pipe is saved first."""
        stream: IO[bytes] = self._stream
        if not stream.seekable():
            stream = self._resources.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            stream.write(self._head)
            shutil.copyfileobj(self._stream, stream)
        stream.seek(0)
        return stream


def _pieces(stream: IO[bytes], size: int, length: int | None) -> Iterator[bytes]:
    left = sys.maxsize if length is None else length
    while data := stream.read(min(size, left)):
        left -= len(data)
        yield data


def _advice(container: str | None) -> str:
    convert = "convert it with `ffmpeg -i INPUT output.wav`"
    if container in containers.NEED_CONVERSION:
        return f"{container} cannot be read; {convert}"
    if container:
        return f"this {container} file is damaged, or its codec cannot be read; try to {convert}"
    return (
        "not WAV, FLAC, Ogg or MP3 audio. If it is raw samples, state their format, as in "
        f"--raw s16le:16000; otherwise {convert}"
    )
