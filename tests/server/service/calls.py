"""Calls made straight on the generated stubs, so that the server is tested without the client's retries."""

import functools
import queue
from contextlib import contextmanager
from dataclasses import replace

import grpc

from tests.conftest import ROOT
from thinvoice.audio import read
from thinvoice.encoder import Encoder
from thinvoice_server import recognition
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared import wire
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request
from thinvoice_shared.transport import client_options
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1.recognizer_pb2_grpc import RecognizerStub

EXAMPLES = ROOT / "examples"
COMMANDS = Request(grammar=Grammar((EXAMPLES / "grammars/commands.jsgf").read_text()))
DIGITS = Request(grammar=Grammar((EXAMPLES / "grammars/digits.jsgf").read_text()))
VERBOSE = Request(
    grammar=Grammar("#JSGF V1.0; grammar g; public <a> = (yes | left | stop)" + f"{{{'t' * 999}}}" * 40 + ";")
)
"""Its tags make each final 40 kB."""
PATIENCE = 120


@functools.cache
def packets_of(example, suppress_silence=True):
    samples, rate = read(EXAMPLES / f"audio/{example}.flac")
    encoder = Encoder(rate, suppress_silence=suppress_silence)
    return (*encoder.feed(samples), *encoder.finish())


def repeated(packets, times):
    length = packets[-1].end
    return [replace(p, frame_offset=p.frame_offset + turn * length) for turn in range(times) for p in packets]


def then_silence(packets, frames=300):
    return [*packets, Packet(packets[-1].end, frames)]


def solo(request, packets):
    """The finals without a server, as messages."""
    model = Model.load()
    finals = recognition.recognise(model, compile_language(model, request.grammar), request, packets)
    return [wire.result_to_message(final) for final in finals]


def opening(request, **options):
    return pb.StreamingRecognizeRequest(config=wire.request_to_message(request, **options))


def carrying(*packets):
    return pb.StreamingRecognizeRequest(packets=wire.packets_to_messages(packets, position=-1))


def connect(address, credentials=None, options=()):
    options = [*options, *client_options(), ("grpc.enable_http_proxy", 0)]
    if credentials:
        return grpc.secure_channel(address, credentials, options)
    return grpc.insecure_channel(address, options)


class Call:
    """A StreamingRecognize that is driven one message at a time."""

    def __init__(self, channel, *messages, timeout=PATIENCE):
        self._outbox = queue.SimpleQueue()
        self.responses = RecognizerStub(channel).StreamingRecognize(
            iter(self._outbox.get, None), timeout=timeout
        )
        self.send(*messages)

    def send(self, *messages):
        for message in messages:
            self._outbox.put(message)

    def finish(self):
        """Close our side, and return the results that have not been read."""
        self.send(None)
        return [result for response in self.responses for result in response.results]


@contextmanager
def calling(address, *messages, **options):
    with connect(address) as channel:
        call = Call(channel, *messages, **options)
        try:
            yield call
        finally:
            call.send(None)


def results_of(address, request, packets, **options):
    with calling(address, opening(request, **options), *map(carrying, packets)) as call:
        return call.finish()


def status_of(action):
    try:
        action()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"
