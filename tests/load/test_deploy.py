"""The shipped balancer before two real replicas, and an outside client before a real server."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from google.protobuf.json_format import MessageToJson, Parse

from tests.server.service.calls import DIGITS, EXAMPLES, packets_of, repeated, solo, then_silence
from tests.server.service.running import eventually, serving
from thinvoice import Client
from thinvoice_shared import wire
from thinvoice_shared.v1 import recognizer_pb2 as pb

pytestmark = pytest.mark.slow


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@contextmanager
def balancing(first, second):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        addresses = {"LISTEN": f"fd@{listener.fileno()}", "REPLICA_1": first, "REPLICA_2": second}
        command = [program("haproxy"), "-db", "-f", EXAMPLES.parent / "deploy/haproxy.cfg"]
        with subprocess.Popen(command, env=os.environ | addresses, pass_fds=[listener.fileno()]) as haproxy:
            try:
                yield f"127.0.0.1:{listener.getsockname()[1]}"
            finally:
                haproxy.kill()


def test_a_replica_dies_mid_utterance_behind_haproxy():
    program("haproxy")
    one = then_silence(packets_of("digits"))
    packets = repeated(one, 3)
    midway = len(one) + len(one) // 2
    with ExitStack() as stack:
        replicas = [stack.enter_context(serving("--metrics", "127.0.0.1:0")) for _ in range(2)]
        address = stack.enter_context(balancing(*(replica.address for replica in replicas)))
        stream = stack.enter_context(stack.enter_context(Client(address)).stream(DIGITS))

        stream.feed_packets(packets[:midway])
        finals = [next(stream)]
        (doomed,) = eventually(lambda: [r for r in replicas if r.metrics()["thinvoice_streams"]])
        for process in (psutil.Process(doomed.process.pid), *doomed.workers()):
            process.kill()
        stream.feed_packets(packets[midway:])
        stream.finish()
        finals += stream
    assert stream.reconnections >= 1
    assert [wire.result_to_message(final) for final in finals] == solo(DIGITS, packets)


def test_grpcurl_lists_and_calls(server_address):
    def grpcurl(*arguments, request="{}"):
        command = [program("grpcurl"), "-plaintext", "-d", "@", server_address, *arguments]
        return subprocess.run(command, input=request, capture_output=True, text=True, check=True).stdout

    assert "thinvoice.v1.Recognizer" in grpcurl("list").split()
    assert json.loads(grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    assert json.loads(grpcurl("thinvoice.v1.Recognizer/ListModels"))["models"]
    packets = packets_of("digits")
    request = pb.RecognizeRequest(
        config=wire.request_to_message(DIGITS), packets=wire.packets_to_messages(packets)
    )
    answer = grpcurl("thinvoice.v1.Recognizer/Recognize", request=MessageToJson(request))
    assert list(Parse(answer, pb.RecognizeResponse()).results) == solo(DIGITS, packets)
