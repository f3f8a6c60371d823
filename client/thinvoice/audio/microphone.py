"""Live capture, by sounddevice. The device's thread only copies into a bounded queue, and never waits."""

import queue
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from thinvoice.audio.samples import Mixer, Samples
from thinvoice.audio.source import AudioSource
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds

BLOCKS_PER_SECOND = 20


class Microphone(AudioSource):
    """Records from the moment it is made, at the device's own rate, until `stop` or `close`.

    `device` is a number or part of a name from `python -m sounddevice`. If the reader falls `buffer`
    seconds behind, new audio is dropped. `overruns` counts the gaps, the sound driver's own included.
    """

    def __init__(self, device: int | str | None = None, buffer: Seconds = 30.0) -> None:
        self.overruns = 0
        self.dropped_seconds: Seconds = 0.0
        self._blocks: queue.SimpleQueue[NDArray | None] = queue.SimpleQueue()  # None ends it
        self._capacity = max(1, round(buffer * BLOCKS_PER_SECOND))
        self._dropping = self._stopped = False
        sounddevice = _import_sounddevice()
        try:
            self._stream = self._open(sounddevice, device)
            self._mixer = Mixer(self._stream.channels)
            self._stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            which = "the default microphone" if device is None else f"microphone {device!r}"
            raise InputError(f"cannot open {which}: {error}. `python -m sounddevice` lists devices") from None

    def __iter__(self) -> Iterator[Samples]:
        while (block := self._blocks.get()) is not None:
            yield self._mixer.feed(block)
        self._blocks.put(None)  # for the next reader
        if not self._stopped:
            raise InputError(f"{self.name} stopped recording; was it unplugged?")

    def stop(self) -> None:
        """End the iteration after what has been recorded. Safe in any thread and in a signal handler."""
        self._stopped = True
        self._blocks.put(None)

    def close(self) -> None:
        self.stop()
        self._stream.close()

    def _open(self, sounddevice: ModuleType, device: int | str | None) -> Any:
        if isinstance(device, str) and device.isdecimal():
            device = int(device)
        description = sounddevice.query_devices(device, "input")
        self.name = description["name"]
        rates = dict.fromkeys([round(description["default_samplerate"]), 48000, 16000])
        most = description["max_input_channels"]
        for rate in rates:
            self.sample_rate = rate
            for channels in dict.fromkeys([min(2, most), 1, most]):  # two first: the left one may be dead
                try:
                    return sounddevice.InputStream(
                        device=device,
                        samplerate=rate,
                        channels=channels,
                        dtype="float32",
                        blocksize=rate // BLOCKS_PER_SECOND,
                        latency="high",
                        callback=self._capture,
                        finished_callback=lambda: self._blocks.put(None),
                    )
                except sounddevice.PortAudioError as error:
                    refusal = error
        raise refusal

    def _capture(self, block: NDArray, count: int, time: object, status: Any) -> None:
        if self._stopped:
            return
        full = self._blocks.qsize() >= self._capacity
        if status.input_overflow or (full and not self._dropping):
            self.overruns += 1
        self._dropping = full
        if full:
            self.dropped_seconds += count / self.sample_rate
        else:
            self._blocks.put(block.copy())


def _import_sounddevice() -> ModuleType:
    try:
        import sounddevice
    except ImportError:
        raise InputError("a microphone needs the sounddevice package: pip install sounddevice") from None
    except OSError:
        raise InputError("a microphone needs PortAudio: on Debian, apt install libportaudio2") from None
    return sounddevice
