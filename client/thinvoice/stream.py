"""A stream of recognition: audio goes in, results come out."""

import queue
import threading
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from thinvoice.encoder import Encoder
from thinvoice.link.dialer import Dialer
from thinvoice.link.session import Event, Session
from thinvoice_shared.codec import Profile
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds, to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request
from thinvoice_shared.results import Result, Span

Audio = np.ndarray | bytes
"""Mono samples: int16, floats between -1 and 1, or s16le bytes."""


class Stream:
    """Made by `Client.stream`. Feed it, `finish` it, and iterate over its results, from one thread or two.

    Feeding never waits for the network. Errors of the link and the server are raised by the iteration, after
    the results that came before them.
    """

    def __init__(self, dialer: Dialer, request: Request, profile: Profile, encoder: Encoder | None) -> None:
        self.audio_seconds: Seconds = 0.0
        self.payload_bytes = 0
        self.on_event: Callable[[], None] = lambda: None
        """Called on the link's thread whenever the stream becomes `ready`. It must not block."""
        self._encoder = encoder
        self._feeding = threading.RLock()
        self._feeder: threading.Thread | None = None
        self._finished = False
        self._source_error: Exception | None = None
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._session = Session(dialer, request, profile.id, self._deliver)

    def feed(self, audio: Audio, *, wait: bool = False) -> None:
        """Add audio, in chunks of any size. For a recording, `wait` keeps in step with a slow link."""
        if self._encoder is None:
            raise InputError("a stream needs a sample rate to take audio")
        with self._feeding:
            self._check_open()
            self.feed_packets(self._encoder.feed(audio), wait=wait)

    def feed_packets(self, packets: Iterable[Packet], *, wait: bool = False) -> None:
        """Add what an `Encoder` made earlier, in order."""
        with self._feeding:
            self._check_open()
            packets = list(packets)
            self._session.push(packets, wait=wait)
            self.payload_bytes += sum(len(packet.payload) for packet in packets)
            if packets:
                self.audio_seconds = to_seconds(packets[-1].end)

    def feed_in_background(self, source: Iterable[Audio | Packet], *, wait: bool = False) -> None:
        """Feed all of a source from a thread, then finish. The iteration raises the source's errors."""
        self._feeder = threading.Thread(target=self._feed_all, args=(source, wait), daemon=True)
        self._feeder.start()

    def finish(self) -> None:
        """There is no more audio. The iteration ends after the last final."""
        with self._feeding:
            if self._encoder and not self._finished:
                self.feed_packets(self._encoder.finish())
            self._finished = True
            self._session.finish()

    def close(self) -> None:
        """Abandon whatever is not answered yet."""
        self._session.cancel()
        if self._feeder:  # the source is closed next, and a decoder must not be freed under a read
            self._feeder.join(timeout=1.0)  # only a quiet pipe takes that long, and closing one is safe

    @property
    def ready(self) -> bool:
        """Whether `next` would return without waiting."""
        return not self._events.empty()

    @property
    def accepted(self) -> bool:
        """Whether a server has accepted the request."""
        return self._session.accepted

    @property
    def dropped(self) -> list[Span]:
        """Speech that was never recognised because the buffer was full. Later times stay right."""
        return list(self._session.dropped)

    @property
    def reconnections(self) -> int:
        return self._session.reconnections

    @property
    def resumed_cold(self) -> bool:
        """Whether a reconnection met another model, so that results may differ from an unbroken run's."""
        return self._session.resumed_cold

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        event = self._events.get()
        if isinstance(event, Result):
            return event
        self._events.put(event)  # the end stays the end
        raise event or self._source_error or StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._finished:
            raise InputError("the stream is finished and takes no more")

    def _deliver(self, event: Event) -> None:
        self._events.put(event)
        self.on_event()

    def _feed_all(self, source: Iterable[Audio | Packet], wait: bool) -> None:
        try:
            for item in source:
                with self._feeding:
                    if self._finished or self._session.over:
                        return
                    if isinstance(item, Packet):
                        self.feed_packets([item], wait=wait)
                    else:
                        self.feed(item, wait=wait)
        except Exception as error:
            self._source_error = error
        self.finish()
