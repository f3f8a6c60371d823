"""Speech to text over Wyoming, Home Assistant's protocol. Audio stops here; only features go on.

    describe                                           ─▶ info
    [transcribe]  audio-start  audio-chunk…  audio-stop ─▶ transcript

Home Assistant passes over an `error` event and goes on waiting, so the connection is closed after one.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from thinvoice.aio import AsyncClient, AsyncStream
from thinvoice.audio import PcmDecoder, RawFormat
from thinvoice.transcript import describe
from thinvoice_shared.errors import InputError, LimitError, ThinvoiceError
from thinvoice_shared.frames import Seconds
from thinvoice_shared.request import Request

LARGEST_EVENT = 4_000_000
"""Bytes: two minutes of Home Assistant's audio in one chunk."""
LONGEST_IDLE: Seconds = 600
_ENCODING_OF_WIDTH = {1: "u8", 2: "s16le", 3: "s24le", 4: "s32le"}

log = logging.getLogger("thinvoice")


@dataclass(frozen=True)
class Bridge:
    client: AsyncClient
    request: Request
    info: Info

    @classmethod
    async def connect(cls, client: AsyncClient, request: Request, language: str) -> "Bridge":
        """Tries the request once, so that a bad grammar shows now and a good one is compiled."""
        async with await client.stream(request, sample_rate=16000) as stream:
            await stream.finish()
            async for _ in stream:
                pass
        name = request.model or (await client.models())[0].name
        credit = Attribution("thinvoice", "")
        model = AsrModel(name, credit, installed=True, description=name, version=None, languages=[language])
        about = "Speech recognition for links too thin to carry audio"
        program = AsrProgram(
            "thinvoice", credit, installed=True, description=about, version=None, models=[model]
        )
        return cls(client, request, Info(asr=[program]))

    async def listen(self, host: str, port: int) -> asyncio.Server:
        def connection() -> asyncio.Protocol:
            return asyncio.StreamReaderProtocol(_BoundedReader(), self._converse)

        return await asyncio.get_running_loop().create_server(connection, host, port)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversation = _Conversation(self)
        gone = OSError, asyncio.IncompleteReadError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*gone):
            try:
                while event := await _next_event(reader):
                    if answer := await conversation.answer(event):
                        await async_write_event(answer, writer)
            except ThinvoiceError as error:
                log.error("%s", error)
                await async_write_event(Error(str(error), type(error).__name__).event(), writer)
            finally:
                await conversation.abandon()


class _Conversation:
    """One connection, which may carry one utterance after another."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._stream: AsyncStream | None = None
        self._format: RawFormat | None = None
        self._pcm = PcmDecoder()

    async def answer(self, event: Event) -> Event | None:
        """As the protocol asks, events that are not for speech to text are passed over."""
        if Describe.is_type(event.type):
            return self._bridge.info.event()
        if Ping.is_type(event.type):
            return Pong(event.data.get("text")).event()
        if AudioStart.is_type(event.type):
            await self.abandon()
            await self._hear(_format_of(event), b"")
        elif AudioChunk.is_type(event.type):
            await self._hear(_format_of(event), event.payload or b"")
        elif AudioStop.is_type(event.type):
            return Transcript(await self._text()).event()
        return None

    async def abandon(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            await stream.close()

    async def _hear(self, raw: RawFormat, audio: bytes) -> None:
        if self._stream is None:
            self._format, self._pcm = raw, PcmDecoder(raw.encoding, raw.channels)
            self._stream = await self._bridge.client.stream(self._bridge.request, sample_rate=raw.sample_rate)
        elif raw != self._format:
            raise InputError("the audio's rate, width or channels changed within an utterance")
        await self._stream.feed(self._pcm.feed(audio), wait=True)

    async def _text(self) -> str:
        """Empty for silence or a no-match."""
        if self._stream is None:
            return ""
        await self._stream.finish()
        finals = [result async for result in self._stream if result.is_final]
        await self.abandon()
        return describe(finals)["text"]


class _BoundedReader(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        if n > LARGEST_EVENT:
            raise LimitError(f"an event holds more than {LARGEST_EVENT:,} bytes; send smaller chunks")
        return await super().readexactly(n)


async def _next_event(reader: asyncio.StreamReader) -> Event | None:
    with _well_formed():
        async with asyncio.timeout(LONGEST_IDLE):
            event = await async_read_event(reader)
        if event is None and not reader.at_eof():  # the library takes what it cannot parse for the end
            raise ValueError("its header or data is not JSON, or is too long")
        return event and Event(event.type, dict(event.data or {}), event.payload)


def _format_of(event: Event) -> RawFormat:
    with _well_formed():
        rate, width, channels = (int(event.data[name]) for name in ("rate", "width", "channels"))
    if width not in _ENCODING_OF_WIDTH:
        raise InputError(f"a sample's width must be 1 to 4 bytes, not {width}")
    return RawFormat(_ENCODING_OF_WIDTH[width], rate, channels)


@contextlib.contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"a Wyoming event is malformed: {repr(error)[:100]}") from None
