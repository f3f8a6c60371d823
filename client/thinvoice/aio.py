"""The client for asyncio. It drives the same streams as the blocking one, and never blocks the event loop."""

import asyncio
import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from thinvoice.client import Client
from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security
from thinvoice.stream import Audio, Stream
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request
from thinvoice_shared.results import Result, Span
from thinvoice_shared.wire import ModelInfo


class AsyncStream:
    """Made by `AsyncClient.stream`. See `Stream`, which `blocking` holds along with its counters."""

    def __init__(self, blocking: Stream) -> None:
        self.blocking = blocking
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()
        blocking.on_event = self._wake

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._woken.set)

    async def feed(self, audio: Audio, *, wait: bool = False) -> None:
        await asyncio.to_thread(self.blocking.feed, audio, wait=wait)

    async def feed_packets(self, packets: Iterable[Packet], *, wait: bool = False) -> None:
        await asyncio.to_thread(self.blocking.feed_packets, packets, wait=wait)

    def feed_in_background(self, source: Iterable[Audio | Packet], *, wait: bool = False) -> None:
        self.blocking.feed_in_background(source, wait=wait)

    async def finish(self) -> None:
        await asyncio.to_thread(self.blocking.finish)

    async def close(self) -> None:
        await asyncio.to_thread(self.blocking.close)

    @property
    def dropped(self) -> list[Span]:
        return self.blocking.dropped

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        while not self.blocking.ready:
            await self._woken.wait()
            self._woken.clear()
        result = next(self.blocking, None)
        if result is None:
            raise StopAsyncIteration
        return result

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncClient:
    """See `Client`.

    async with AsyncClient("localhost:50051") as client, await client.stream(sample_rate=16000) as stream:
        await stream.feed(samples)
        await stream.finish()
        print([result.text async for result in stream])
    """

    def __init__(
        self, address: str, security: Security | None = None, policy: LinkPolicy | None = None
    ) -> None:
        self.blocking = Client(address, security, policy)

    async def models(self) -> list[ModelInfo]:
        return await asyncio.to_thread(self.blocking.models)

    async def stream(
        self, request: Request | None = None, *, sample_rate: int | None = None, suppress_silence: bool = True
    ) -> AsyncStream:
        return AsyncStream(
            await asyncio.to_thread(
                self.blocking.stream, request, sample_rate=sample_rate, suppress_silence=suppress_silence
            )
        )

    async def transcribe(self, path: str | Path, request: Request | None = None) -> list[Result]:
        return await asyncio.to_thread(self.blocking.transcribe, path, request)

    async def close(self) -> None:
        await asyncio.to_thread(self.blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
