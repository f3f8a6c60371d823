import hashlib

import grpc
import pytest

from thinvoice_shared import errors, transport, wire
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_shared.results import Alternative, Ending, Gesture, Result, Resume, Tag, Word
from thinvoice_shared.v1 import recognizer_pb2 as pb

GRAMMAR = Grammar("call zoë", "phrases", {"zoë": ["Z OW IY", "Z OW"], "call": ["K AO L"]})


def through_bytes(message):
    return type(message).FromString(message.SerializeToString())


@pytest.mark.parametrize(
    "request_",
    [Request(), Request("en", "low", GRAMMAR, True, True, 3, True, 0.0, Timeouts(5.0, 0.0, 0.7, 9.0))],
)
def test_requests_survive_the_wire(request_):
    assert wire.request_from_message(through_bytes(wire.request_to_message(request_))) == request_


def test_an_empty_config_means_the_defaults():
    assert wire.request_from_message(pb.RecognitionConfig()) == Request()


@pytest.mark.parametrize("seconds", [-1.0, float("nan"), float("inf"), 1e12])
def test_an_absurd_timeout_is_an_input_error(seconds):
    with pytest.raises(errors.InputError):
        wire.request_to_message(Request(timeouts=Timeouts(maximum=seconds)))


def test_the_grammar_hash_is_what_the_proto_file_describes():
    described = b"\0\0\0\7phrases" + b"\0\0\0\1a" + b"\0\0\0\1a\0\0\0\2AH" + b"\0\0\0\1b\0\0\0\4B IY"
    grammar = Grammar("a", "phrases", {"b": ["B IY"], "a": ["AH"]})
    assert wire.grammar_hash(grammar) == hashlib.sha256(described).digest()[:16]


def test_a_named_grammar_is_not_sent():
    config = wire.request_to_message(Request(grammar=GRAMMAR), by_hash=True)
    assert config.grammar_hash == wire.grammar_hash(GRAMMAR)
    assert b"call" not in config.SerializeToString()


def test_only_offsets_that_jump_are_sent():
    packets = [Packet(70, 48, b"abc"), Packet(118, 500), Packet(0, 3, b"d")]
    messages = [through_bytes(message) for message in wire.packets_to_messages(packets)]
    assert [message.HasField("frame_offset") for message in messages] == [True, False, True]
    assert wire.packets_from_messages(messages) == packets


@pytest.mark.parametrize("ending", [None, *Ending])
def test_results_survive_the_wire(ending):
    best = Alternative((Word(2**33, 2**33 + 9, "café", 0.5),), 0.25, (Tag(3, 9, "place", "café"),))
    result = Result(
        2**33, 2**33 + 50, (best, best), ending, {"manner": (Gesture(1, 4, "vowel"),)}, Resume(b"\0t", 7)
    )
    assert wire.result_from_message(through_bytes(wire.result_to_message(result))) == result


def test_models_survive_the_wire():
    model = wire.ModelInfo("en", "ab12", ("standard", "direct"), ((-0.1, 0.3), (1e-9, 2.0)))
    assert wire.model_from_message(through_bytes(wire.model_to_message(model))) == model


@pytest.mark.parametrize(
    "kind", [kind for kind in errors.ThinvoiceError.__subclasses__() if kind.__module__ == errors.__name__]
)
def test_each_error_comes_back_as_itself(kind):
    error = transport.error_of(transport.status_of(kind("why")), "why")
    assert (type(error), str(error)) == (kind, "why")


def test_an_unexpected_status_is_named_and_not_retried():
    error = transport.error_of(grpc.StatusCode.UNIMPLEMENTED, "no such method")
    assert type(error) is errors.ThinvoiceError
    assert "UNIMPLEMENTED" in str(error)
