"""The client against a real gRPC server whose recogniser is a toy, so that the server can misbehave on
cue."""

import asyncio
import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.proxy import Proxy
from thinvoice import AsyncClient, Client, Grammar, LinkPolicy, Packet, Request
from thinvoice_shared import codec, transport, wire
from thinvoice_shared.errors import BusyError, InputError, LimitError, LinkError
from thinvoice_shared.results import Alternative, Ending, Result, Resume, Word
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1 import recognizer_pb2_grpc

THRESHOLDS = ((-0.1, 0.0, 0.3),) * 39
QUICK = LinkPolicy(give_up=10.0, longest_pause=0.002)


class Toy(recognizer_pb2_grpc.RecognizerServicer):
    """Each payload is a word, and a silence ends an utterance. `mishaps` replace the first calls."""

    def __init__(self, *mishaps):
        self.mishaps = list(mishaps)
        self.configs = []

    def ListModels(self, request, context):
        return pb.ListModelsResponse(
            models=[wire.model_to_message(wire.ModelInfo("toy", "1", ("direct",), THRESHOLDS))]
        )

    def StreamingRecognize(self, requests, context):
        config = next(requests).config
        self.configs.append(config)
        if self.mishaps:
            yield from self.mishaps.pop(0)(requests, context) or ()
            return
        yield pb.StreamingRecognizeResponse()
        start, position, words = int(config.resume_token or 0), 0, []
        for message in requests:
            for packet in wire.packets_from_messages(message.packets, position):
                position = packet.end
                if packet.payload and packet.end > start:
                    words.append(Word(packet.frame_offset, packet.end, packet.payload.decode(), 1.0))
                elif words:
                    yield final(words, Ending.COMPLETE, position)
                    words = []
            yield pb.StreamingRecognizeResponse(position=position)
        if words:
            yield final(words, Ending.END_OF_STREAM, position)


def final(words, ending, position):
    end = words[-1].end_frame
    resume = Resume(b"%d" % end, end - 3)  # some context, as a real server wants
    result = Result(words[0].start_frame, end, (Alternative(tuple(words), 1.0),), ending, resume=resume)
    return pb.StreamingRecognizeResponse(results=[wire.result_to_message(result)], position=position)


def refuse(code):
    return lambda requests, context: context.abort(code, "on cue")


@contextlib.contextmanager
def running(toy):
    server = grpc.server(ThreadPoolExecutor(16), options=transport.server_options())
    recognizer_pb2_grpc.add_RecognizerServicer_to_server(toy, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None)


def packets(*sentences):
    words = [word.strip(".") for word in " . ".join(sentences).split()]
    return [Packet(50 * index, 50, word.encode()) for index, word in enumerate(words)]


def recognise(address, *sentences, request=None, policy=QUICK):
    with Client(address, policy=policy) as client, client.stream(request) as stream:
        stream.feed_in_background(packets(*sentences), wait=True)
        return [result.text for result in stream]


def test_random_cuts_lose_and_repeat_nothing():
    rng = random.Random(1)
    sentences = [" ".join(f"w{rng.randrange(999)}" for _ in range(rng.randint(1, 6))) for _ in range(100)]
    with running(Toy()) as address, Proxy(address, [rng.randint(1, 1500) for _ in range(60)]) as proxy:
        assert recognise(proxy.address, *sentences) == sentences
        assert proxy.cuts >= 20


def test_an_utterance_longer_than_the_window_is_answered():
    sentence = " ".join(["on"] * 500)
    with running(Toy()) as address:
        assert recognise(address, sentence) == [sentence]


def test_a_silent_server_gets_one_window_and_then_the_client_gives_up():
    received = []

    def hang(requests, context):
        yield pb.StreamingRecognizeResponse()
        received.extend(packet.frames for message in requests for packet in message.packets)

    with running(Toy(hang)) as address, pytest.raises(LinkError, match=r"no progress .* for 0\.5 s"):
        recognise(address, " ".join(["on"] * 500), policy=LinkPolicy(give_up=0.5))
    assert sum(received) == transport.REPLAY_WINDOW


def test_a_link_that_connects_but_never_progresses_is_given_up():
    def accept_and_break(requests, context):
        yield pb.StreamingRecognizeResponse()
        context.abort(grpc.StatusCode.UNAVAILABLE, "on cue")

    with running(Toy(*[accept_and_break] * 1000)) as address, pytest.raises(LinkError, match="no progress"):
        recognise(address, "a", policy=LinkPolicy(give_up=0.3, longest_pause=0.01))


def test_a_quiet_stream_is_not_a_stalled_one():
    with (
        running(Toy()) as address,
        Proxy(address) as proxy,
        Client(proxy.address, policy=LinkPolicy(give_up=0.4, longest_pause=0.002)) as client,
        client.stream() as stream,
    ):
        time.sleep(0.8)
        proxy.cut()
        stream.feed_in_background(packets("a"))
        assert [result.text for result in stream] == ["a"]


def test_offline_the_oldest_speech_is_dropped_and_reported_and_times_hold():
    policy = LinkPolicy(buffer=0.5, first_contact=10.0, longest_pause=0.01)
    with (
        running(Toy()) as address,
        Proxy(None) as proxy,
        Client(proxy.address, policy=policy) as client,
    ):
        stream = client.stream()
        *early, late = packets("a b c")
        stream.feed_packets(early)
        time.sleep(0.55)
        stream.feed_packets([late])
        stream.finish()
        proxy.target = address
        assert [(result.text, result.start) for result in stream] == [("c", 1.0)]
        assert [(span.start, span.end) for span in stream.dropped] == [(0.0, 1.0)]


def test_a_black_hole_never_blocks_feeding():
    with running(Toy()) as address, Proxy(address) as proxy, Client(proxy.address) as client:
        proxy.black_hole = True
        stream = client.stream()
        feeder = threading.Thread(target=stream.feed_packets, args=[packets(*["a"] * 5000)], daemon=True)
        feeder.start()
        feeder.join(10)
        assert not feeder.is_alive()


def test_a_server_that_never_answered_is_named_without_waiting_to_give_up():
    with Proxy(None) as proxy, pytest.raises(LinkError, match=f"cannot reach {proxy.address}"):
        recognise(proxy.address, "a", policy=LinkPolicy(first_contact=0.05))


def test_a_busy_server_is_tried_again_on_a_new_connection():
    busy = refuse(grpc.StatusCode.RESOURCE_EXHAUSTED)
    with running(Toy(busy, busy)) as address, Proxy(address) as proxy:
        assert recognise(proxy.address, "a") == ["a"]
        assert proxy.connections == 3
    with running(Toy(busy)) as address, pytest.raises(BusyError):
        recognise(address, "a", policy=LinkPolicy(reconnect=False))


def test_a_refused_request_is_not_tried_again():
    with running(Toy(refuse(grpc.StatusCode.INVALID_ARGUMENT))) as address, pytest.raises(InputError):
        recognise(address, "a")


def test_a_stream_that_keeps_crashing_its_call_is_given_up_early():
    toy = Toy(*[refuse(grpc.StatusCode.INTERNAL)] * 50)
    with running(toy) as address, pytest.raises(LinkError, match="keeps failing"):
        recognise(address, "a")
    assert len(toy.configs) == 5


@pytest.mark.parametrize("results", [[], [final([Word(0, 50, "cut", 1.0)], Ending.END_OF_STREAM, 50)]])
def test_an_end_that_the_client_did_not_ask_for_is_a_break(results):
    toy = Toy(lambda *_: [pb.StreamingRecognizeResponse(), *results])
    with running(toy) as address, Client(address, policy=QUICK) as client, client.stream() as stream:
        stream.feed_packets(packets("a b", "c"))
        assert next(stream).text == "a b"


def test_a_large_grammar_is_named_first_and_sent_when_unknown():
    toy = Toy(refuse(grpc.StatusCode.NOT_FOUND))
    grammar = Grammar("word\n" * 200, "phrases")
    with running(toy) as address, Proxy(address) as proxy:
        assert recognise(proxy.address, "a", request=Request(grammar=grammar)) == ["a"]
        assert proxy.connections == 1
    assert [config.WhichOneof("language") for config in toy.configs] == ["grammar_hash", "grammar"]


def test_a_grammar_past_the_message_limit_is_refused_before_it_is_sent():
    with running(Toy()) as address, pytest.raises(LimitError):
        recognise(address, "a", request=Request(grammar=Grammar("a" * 5_000_000)))


def test_the_direct_profile_takes_its_thresholds_from_the_server():
    toy = Toy()
    with running(toy) as address:
        recognise(address, "a", request=Request(profile="direct"))
    assert toy.configs[0].profile_id == codec.DirectProfile(np.array(THRESHOLDS)).id


def test_a_cold_resume_is_reported():
    def cold(requests, context):
        yield pb.StreamingRecognizeResponse(resumed_cold=True)
        list(requests)

    with running(Toy(cold)) as address, Client(address) as client, client.stream() as stream:
        stream.finish()
        assert (list(stream), stream.resumed_cold) == ([], True)


def test_a_single_utterance_ends_the_iteration_unasked():
    with running(Toy()) as address:
        assert recognise(address, "a", "b", request=Request(single_utterance=True)) == ["a"]


def test_a_failing_source_still_gets_its_results():
    def source():
        yield from packets("a b")
        raise InputError("truncated")

    with running(Toy()) as address, Client(address) as client, client.stream() as stream:
        stream.feed_in_background(source())
        assert next(stream).text == "a b"
        with pytest.raises(InputError, match="truncated"):
            next(stream)


def test_streams_in_turn_share_a_connection():
    with running(Toy()) as address, Proxy(address) as proxy, Client(proxy.address) as client:
        for _ in range(3):
            with client.stream() as stream:
                stream.feed_in_background(packets("a"))
                assert len(list(stream)) == 1
        assert proxy.connections == 1


def test_asyncio_streams_run_side_by_side():
    async def one(client, word):
        async with await client.stream() as stream:
            await stream.feed_packets(packets(word, "end"))
            first = await anext(stream)
            await stream.finish()
            return [first.text, *[result.text async for result in stream]]

    async def both(address):
        async with AsyncClient(address) as client:
            return await asyncio.gather(one(client, "a"), one(client, "b"))

    with running(Toy()) as address:
        assert asyncio.run(both(address)) == [["a", "end"], ["b", "end"]]


def test_pauses_grow_to_a_bound_and_are_jittered():
    pauses = [LinkPolicy().pause(1000) for _ in range(50)]
    assert LinkPolicy().pause(0) <= 0.1 < min(pauses) < max(pauses) <= LinkPolicy.longest_pause
