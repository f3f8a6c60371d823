"""The calls of `thinvoice.v1.Recognizer`."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message
from grpc.aio import ServicerContext

from thinvoice_server.recognition import Stream
from thinvoice_server.service.admission import Admission, Kind
from thinvoice_server.service.catalogue import Catalogue, Offer
from thinvoice_server.service.job import READ_AHEAD, Job
from thinvoice_server.service.languages import Compile, Languages
from thinvoice_server.service.logs import log
from thinvoice_server.service.scheduler import Scheduler
from thinvoice_server.service.security import Security
from thinvoice_server.service.settings import Settings
from thinvoice_server.service.tally import Tally
from thinvoice_shared import wire
from thinvoice_shared.errors import BusyError, InputError, LimitError, ModelError, ThinvoiceError
from thinvoice_shared.frames import Frames, Seconds, to_seconds
from thinvoice_shared.results import Result
from thinvoice_shared.transport import MAX_MESSAGE_BYTES, status_of
from thinvoice_shared.v1 import recognizer_pb2 as pb

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Recognizer"].full_name

MOST_PACKETS = 100_000
"""In one message: 13 hours of speech."""
MOST_PRONUNCIATIONS = 20_000
LONGEST_DETAILS = 600
"""Characters. Escaped, they must fit in the 8 kB that clients allow for metadata."""
FIRST_FRAME_COST: dict[bool, Seconds] = {True: 50e-6, False: 300e-6}
"""With a grammar and without, until some have been measured."""

_Request = TypeVar("_Request", pb.StreamingRecognizeRequest, pb.RecognizeRequest)


class Recognizer:
    def __init__(
        self, catalogue: Catalogue, compiler: Compile, settings: Settings, security: Security, tally: Tally
    ) -> None:
        self._catalogue = catalogue
        self._settings = settings
        self._security = security
        self._tally = tally
        self._languages = Languages(compiler, settings.grammar_cache * 1_000_000, tally)
        self._kinds = {
            (offer, has_grammar): Kind(cost)
            for offer in catalogue.offers
            for has_grammar, cost in FIRST_FRAME_COST.items()
        }
        self._admission = Admission(list(self._kinds.values()), settings.max_load)
        self._scheduler = Scheduler(self._admission, tally)

    def handler(self) -> grpc.GenericRpcHandler:
        """Every call is taken as a stream of bytes, which is the same on the wire. So no request is read
        before its caller is authenticated, and one that does not parse gets a proper status."""
        methods = {
            "StreamingRecognize": grpc.stream_stream_rpc_method_handler(self._streaming_recognize),
            "Recognize": grpc.stream_stream_rpc_method_handler(self._recognize),
            "ListModels": grpc.stream_stream_rpc_method_handler(self._list_models),
        }
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    async def run(self) -> None:
        """Decode, measure the load, and show that the worker is alive, for ever."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._scheduler.run())
            while True:
                self._tally.heartbeat = time.monotonic()
                await asyncio.sleep(1.0)
                self._admission.measure()
                self._tally.load = self._admission.load()

    async def _streaming_recognize(self, _: object, context: ServicerContext) -> None:
        with self._answering("StreamingRecognize", context) as report:
            async with self._job(context, pb.StreamingRecognizeRequest, report) as job:
                await _write(context, pb.StreamingRecognizeResponse(resumed_cold=job.stream.resumed_cold))
                while (results := await job.next_response()) is not None:
                    response = pb.StreamingRecognizeResponse(
                        results=self._to_messages(results), position=job.stream.position
                    )
                    await _write(context, response)

    async def _recognize(self, _: object, context: ServicerContext) -> None:
        with self._answering("Recognize", context) as report:
            response, size = pb.RecognizeResponse(), 0
            async with self._job(context, pb.RecognizeRequest, report) as job:
                while (results := await job.next_response()) is not None:
                    finals = self._to_messages([result for result in results if result.is_final])
                    response.results.extend(finals)
                    size += sum(final.ByteSize() + 4 for final in finals)
                    if size > MAX_MESSAGE_BYTES:
                        raise LimitError("the results do not fit in one message: use StreamingRecognize")
            await _write(context, response)

    async def _list_models(self, _: object, context: ServicerContext) -> None:
        with self._answering("ListModels", context):
            models = [wire.model_to_message(offer.info) for offer in self._catalogue.offers]
            await _write(context, pb.ListModelsResponse(models=models))

    @contextmanager
    def _answering(self, method: str, context: ServicerContext) -> Iterator[dict[str, object]]:
        """Authenticate a call, turn its error into a status, and log it with what it adds to the report."""
        report: dict[str, object] = {"method": method, "peer": context.peer()}
        started = time.monotonic()
        code, details = grpc.StatusCode.CANCELLED, ""
        try:
            self._security.authenticate(context)
            yield report
            code = grpc.StatusCode.OK
        except ThinvoiceError as error:
            code, details = status_of(error), str(error)
        except TimeoutError:
            code = grpc.StatusCode.DEADLINE_EXCEEDED
            details = f"the stream was idle for {self._settings.idle_timeout:g} s"
        except grpc.aio.BaseError:
            pass  # the link broke under a read or a write
        except Exception as fault:
            log("fault", logging.ERROR, fault)
            code, details = grpc.StatusCode.INTERNAL, "the server failed; its log says where"
        finally:
            context.set_code(code)
            context.set_details(details[:LONGEST_DETAILS])
            self._tally.calls[code.value[0]] += 1
            log("call", code=code.name, seconds=round(time.monotonic() - started, 3), **report)  # type: ignore[arg-type]

    @asynccontextmanager
    async def _job(
        self, context: ServicerContext, request_type: type[_Request], report: dict[str, object]
    ) -> AsyncIterator[Job]:
        """Admit a call and set it up from its first message. A task feeds the job until the block ends."""
        if self._tally.streams >= self._settings.max_streams:
            # grpc.aio's client loses the status of a call that ends under a write.
            with suppress(TimeoutError):
                await asyncio.wait_for(context.read(), 1.0)
            raise BusyError("the server has as many streams as it can hold: try again later")
        self._tally.streams += 1
        try:
            async with asyncio.timeout(self._settings.idle_timeout) as idle:
                first = await self._read(context, request_type)
                if first is None or not first.HasField("config"):
                    raise InputError("the first message must have a config")
                offer = self._catalogue[first.config.model]
                report["model"] = offer.model.name
                kind = self._kinds[offer, first.config.HasField("language")]
                with self._admission.admit(kind):
                    stream = await self._open_stream(offer, first.config)
                    job = Job(stream, kind, self._scheduler.want_turn)
                    feeder = asyncio.create_task(self._feed(job, first, context, idle))
                    del first  # with its grammar, it may be megabytes
                    try:
                        yield job
                    finally:
                        feeder.cancel()
                        self._scheduler.forget(job)
                        report["speech_seconds"] = to_seconds(job.speech_frames)
        finally:
            self._tally.streams -= 1

    async def _open_stream(self, offer: Offer, config: pb.RecognitionConfig) -> Stream:
        if len(config.grammar.pronunciations) > MOST_PRONUNCIATIONS:
            raise LimitError(f"a request may carry at most {MOST_PRONUNCIATIONS:,} pronunciations")
        request = wire.request_from_message(config)
        profile = offer.model.codec(request.profile)
        if config.profile_id and config.profile_id != profile.id:
            raise ModelError(f"this server's {profile.name!r} profile is {profile.id}; the client's differs")
        language = await self._languages.find(offer, request.grammar, config.grammar_hash)
        return Stream(offer.model, language, replace(request, grammar=None), config.resume_token)

    async def _feed(
        self, job: Job, message: _Request, context: ServicerContext, idle: asyncio.Timeout
    ) -> None:
        loop = asyncio.get_running_loop()
        position: Frames = 0
        try:
            while True:
                for start in range(0, len(message.packets) or 1, READ_AHEAD):
                    if start:
                        await asyncio.sleep(0)
                    if idle.expired():
                        return
                    idle.reschedule(loop.time() + self._settings.idle_timeout)
                    packets = wire.packets_from_messages(
                        message.packets[start : start + READ_AHEAD], position
                    )
                    position = packets[-1].end if packets else position
                    await job.push(packets)
                if (following := await self._read(context, type(message))) is None:
                    job.close()
                    return
                message = following
                if message.HasField("config"):
                    raise InputError("only the first message may have a config")
        except ThinvoiceError as error:
            job.end(error)
        except Exception as fault:
            log("fault", logging.ERROR, fault)
            job.end(ThinvoiceError("the server failed on a message; its log says where"))

    async def _read(self, context: ServicerContext, request_type: type[_Request]) -> _Request | None:
        if (received := await context.read()) is grpc.aio.EOF:
            return None
        self._tally.received_bytes += len(received)
        try:
            message = request_type.FromString(received)
        except DecodeError as error:
            raise InputError(f"a message is not a valid {request_type.__name__}") from error
        if len(message.packets) > MOST_PACKETS:
            raise LimitError(f"a message may hold at most {MOST_PACKETS:,} packets")
        return message

    def _to_messages(self, results: Sequence[Result]) -> list[pb.Result]:
        for result in results:
            if result.is_final:
                self._tally.matches += result.matched
                self._tally.no_matches += not result.matched
        return [wire.result_to_message(result) for result in results]


async def _write(context: ServicerContext, response: Message) -> None:
    await context.write(response.SerializeToString())
