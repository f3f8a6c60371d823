"""The three calls, their statuses, and what one stream can do to another."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.server.service.calls import (
    COMMANDS,
    DIGITS,
    VERBOSE,
    calling,
    carrying,
    connect,
    opening,
    packets_of,
    repeated,
    results_of,
    solo,
    status_of,
    then_silence,
)
from thinvoice_server.model import Model
from thinvoice_server.service.recognizer import MOST_PACKETS, MOST_PRONUNCIATIONS
from thinvoice_shared import wire
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_shared.transport import ACKNOWLEDGE_EVERY, MAX_MESSAGE_BYTES
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1.recognizer_pb2_grpc import RecognizerStub


def recognize(address, request, packets):
    message = pb.RecognizeRequest(
        config=wire.request_to_message(request), packets=wire.packets_to_messages(packets)
    )
    with connect(address) as channel:
        return list(RecognizerStub(channel).Recognize(message).results)


def test_both_calls_give_the_finals_of_a_solo_decode(server_address):
    packets = repeated(packets_of("commands"), 8)
    expected = solo(COMMANDS, packets)
    assert len(expected) > 8
    assert results_of(server_address, COMMANDS, packets) == expected
    assert recognize(server_address, replace(COMMANDS, interim_results=True), packets) == expected


def test_models_are_listed(server_address):
    with connect(server_address) as channel:
        (listed,) = RecognizerStub(channel).ListModels(pb.ListModelsRequest()).models
    model = Model.load()
    assert (listed.name, listed.id, tuple(listed.profiles)) == (model.name, model.id, tuple(model.profiles))


def test_partials_come_only_when_asked_for_and_changed(server_address):
    packets = repeated(packets_of("digits", suppress_silence=False), 4)
    assert all(result.is_final for result in results_of(server_address, DIGITS, packets))
    results = map(
        wire.result_from_message, results_of(server_address, replace(DIGITS, interim_results=True), packets)
    )
    pairs = [(a.text, b.text) for a, b in pairwise(results) if not a.is_final and not b.is_final]
    assert pairs
    assert all(a != b for a, b in pairs)


def test_a_single_utterance_ends_the_call_unasked(server_address):
    packets = packets_of("commands")
    with calling(
        server_address, opening(replace(COMMANDS, single_utterance=True)), carrying(*packets)
    ) as call:
        assert [r for response in call.responses for r in response.results] == solo(COMMANDS, packets)[:1]


def test_speech_without_results_is_acknowledged_and_silence_is_not(server_address):
    patient = replace(DIGITS, timeouts=Timeouts(complete=60, incomplete=60, maximum=60))
    packets = repeated(packets_of("digits", suppress_silence=False), 8)
    with calling(server_address, opening(patient), carrying(*packets), None) as call:
        positions = [response.position for response in call.responses]
    assert positions[-1] > 2 * ACKNOWLEDGE_EVERY
    assert max(b - a for a, b in pairwise(positions)) < 1.6 * ACKNOWLEDGE_EVERY
    with calling(server_address, opening(DIGITS), carrying(Packet(0, 100_000)), None) as call:
        assert len(list(call.responses)) == 1


def test_a_grammar_is_known_by_hash_once_it_has_been_sent(server_address):
    request, packets = (
        Request(grammar=Grammar("stop\nleft\nyes\nyes yes yes", "phrases")),
        packets_of("commands"),
    )
    assert status_of(lambda: results_of(server_address, request, packets, by_hash=True)) == "NOT_FOUND"
    sent = results_of(server_address, request, packets)
    assert results_of(server_address, request, packets, by_hash=True) == sent


def speech():
    return next(packet for packet in packets_of("commands") if packet.payload)


def with_grammar(*arguments):
    return [opening(Request(grammar=Grammar(*arguments)))]


BAD_STREAMS = {
    "nothing": ("INVALID_ARGUMENT", lambda: []),
    "packets first": ("INVALID_ARGUMENT", lambda: [carrying(Packet(0, 5))]),
    "two configs": ("INVALID_ARGUMENT", lambda: [opening(COMMANDS), opening(COMMANDS)]),
    "backwards": ("INVALID_ARGUMENT", lambda: [opening(COMMANDS), carrying(Packet(0, 50), Packet(10, 5))]),
    "wrong length": (
        "INVALID_ARGUMENT",
        lambda: [opening(COMMANDS), carrying(Packet(0, 999, speech().payload))],
    ),
    "bad token": ("INVALID_ARGUMENT", lambda: [opening(COMMANDS, resume_token=b"\x01nonsense")]),
    "bad grammar": ("INVALID_ARGUMENT", lambda: with_grammar("public <a> = ( yes ;")),
    "long message": (
        "INVALID_ARGUMENT",
        lambda: with_grammar(f"#JSGF V1.0; grammar g; public <a> = <{'é' * 9000}>;"),
    ),
    "model as a path": (
        "FAILED_PRECONDITION",
        lambda: [opening(Request(model=str(Model.load().name) + "/."))],
    ),
    "unknown profile": ("FAILED_PRECONDITION", lambda: [opening(Request(profile="hifi"))]),
    "other tables": ("FAILED_PRECONDITION", lambda: [opening(COMMANDS, profile_id="standard-0")]),
    "huge message": ("RESOURCE_EXHAUSTED", lambda: with_grammar("a" * MAX_MESSAGE_BYTES)),
    "too many packets": (
        "OUT_OF_RANGE",
        lambda: [opening(COMMANDS), pb.StreamingRecognizeRequest(packets=[pb.Packet()] * (MOST_PACKETS + 1))],
    ),
    "too many pronunciations": (
        "OUT_OF_RANGE",
        lambda: with_grammar("yes", "phrases", {"yes": ["Y EH S"] * (MOST_PRONUNCIATIONS + 1)}),
    ),
}


@pytest.mark.parametrize("name", BAD_STREAMS)
def test_a_bad_stream_gets_its_status(server_address, name):
    status, messages = BAD_STREAMS[name]
    with calling(server_address, *messages()) as call:
        assert status_of(call.finish) == status


def test_bytes_that_are_no_message_are_an_invalid_argument(server_address):
    with connect(server_address) as channel:
        recognize_bytes = channel.unary_unary("/thinvoice.v1.Recognizer/Recognize")
        assert status_of(lambda: recognize_bytes(b"\xff\xff\xff")) == "INVALID_ARGUMENT"


def test_bad_streams_do_not_change_the_results_of_their_batch_mates(server_address):
    packets = then_silence(repeated(packets_of("commands"), 3))

    def damaged(seed):
        chance = random.Random(seed)
        noise = [
            replace(p, payload=p.payload[:1] + chance.randbytes(len(p.payload))) if p.payload else p
            for p in packets
        ]
        noise.insert(chance.randrange(len(noise)), Packet(chance.randrange(1 << 40), 7, chance.randbytes(9)))
        return status_of(lambda: results_of(server_address, COMMANDS, noise))

    with ThreadPoolExecutor(12) as threads:
        jobs = [
            (threads.submit(damaged, n), threads.submit(results_of, server_address, COMMANDS, packets))
            for n in range(6)
        ]
    expected = solo(COMMANDS, packets)
    for bad, good in jobs:
        assert bad.result() in ("INVALID_ARGUMENT", "OUT_OF_RANGE")
        assert good.result() == expected


def test_health_and_reflection(server_address):
    with connect(server_address) as channel:
        for service in ("", "thinvoice.v1.Recognizer"):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert answer.status == answer.SERVING
        described = ProtoReflectionDescriptorDatabase(channel)
        assert "thinvoice.v1.Recognizer" in described.get_services()
        assert len(described.FindFileContainingSymbol("thinvoice.v1.Recognizer").service[0].method) == 3


@pytest.mark.slow
def test_results_past_one_message_are_refused_by_the_call_that_must_hold_them_all(server_address):
    packets = repeated(packets_of("commands"), 200)
    assert status_of(lambda: recognize(server_address, VERBOSE, packets)) == "OUT_OF_RANGE"
