"""Taking the inputs of `thinvoice transcribe` through a client, one after another."""

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from thinvoice import packet_file
from thinvoice.audio import AudioSource, Microphone, RawFormat, open_audio
from thinvoice.cli.exits import report
from thinvoice.cli.interrupts import first_interrupt
from thinvoice.cli.printers import Printer
from thinvoice.client import Client
from thinvoice.stream import Stream
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request

_LIVE_CHUNKS_A_SECOND = 50
_LONG_WAIT = 5.0  # seconds


@dataclass
class Batch:
    client: Client
    request: Request
    raw: RawFormat | None
    realtime: bool
    suppress_silence: bool
    waiting_notice: str
    """Said when the server is slow to accept a stream."""
    failed: bool = False
    """Whether any input was unusable, in whole or in part."""

    def file(self, name: str, printer: Printer) -> None:
        """Reports a fault of this input, and raises one that all would meet, such as a bad grammar."""
        with contextlib.ExitStack() as stack:
            try:
                recorded = name != "-" and Path(name).is_file()
                if name != "-" and packet_file.is_packet_file(name):
                    source: AudioSource | packet_file.Stored = packet_file.read(name)
                else:
                    source = stack.enter_context(open_audio(name, self.raw))
            except (InputError, LimitError, OSError) as error:
                self._fail(error)
                printer.end(None, error)
                return
            if isinstance(source, AudioSource):
                self._audio(source, printer, live=not recorded)
            else:
                self._stored(source, printer)

    def microphone(self, device: str | None, printer: Printer) -> None:
        with Microphone(device) as microphone:
            report("listening; Ctrl-C stops")
            self._audio(microphone, printer, live=True)
            if microphone.overruns:
                report(
                    f"capture overran {microphone.overruns} times, losing {microphone.dropped_seconds:.2f} s"
                )

    def _audio(self, audio: AudioSource, printer: Printer, *, live: bool) -> None:
        rate = audio.sample_rate
        with self.client.stream(
            self.request, sample_rate=rate, suppress_silence=self.suppress_silence
        ) as stream:
            live = live or self.realtime
            with first_interrupt(stream.finish) if live else contextlib.nullcontext():
                self._run(stream, _paced_audio(audio) if self.realtime else audio, printer, wait=not live)

    def _stored(self, stored: packet_file.Stored, printer: Printer) -> None:
        for warning in stored.warnings:
            report(warning)
        request = replace(self.request, profile=stored.profile.name)
        with self.client.stream(request, profile=stored.profile) as stream:
            packets = _paced_packets(stored.packets) if self.realtime else stored.packets
            self._run(stream, packets, printer, wait=True)

    def _run(
        self, stream: Stream, source: Iterable[np.ndarray | Packet], printer: Printer, *, wait: bool
    ) -> None:
        fault = None
        notice = threading.Timer(_LONG_WAIT, lambda: None if stream.accepted else report(self.waiting_notice))
        notice.daemon = True
        notice.start()
        stream.feed_in_background(source, wait=wait)
        try:
            for result in stream:
                printer.result(result)
        except (InputError, LimitError) as error:
            if not stream.accepted:
                raise
            fault = error
            self._fail(error if printer.name in str(error) else f"{printer.name}: {error}")
        except Exception as error:
            if stream.accepted:
                printer.end(stream, error)  # what was recognised before is not lost
            raise
        finally:
            notice.cancel()
        for span in stream.dropped:
            self._fail(f"{printer.name}: dropped the speech from {span.start:.2f} to {span.end:.2f} s")
        printer.end(stream, fault)

    def _fail(self, problem: Exception | str) -> None:
        self.failed = True
        report(problem)


def _sleep_until(moment: float) -> None:
    time.sleep(max(0.0, moment - time.monotonic()))


def _paced_audio(audio: AudioSource) -> Iterator[np.ndarray]:
    due = time.monotonic()
    step = audio.sample_rate // _LIVE_CHUNKS_A_SECOND
    for chunk in audio:
        for piece in np.split(chunk, range(step, len(chunk), step)):
            due += len(piece) / audio.sample_rate
            _sleep_until(due)
            yield piece


def _paced_packets(packets: Iterable[Packet]) -> Iterator[Packet]:
    start = time.monotonic()
    for packet in packets:
        _sleep_until(start + to_seconds(packet.end))
        yield packet
