"""The life of `thinvoice serve`: workers, signals, ports, limits and metrics."""

import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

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
)
from tests.server.service.running import eventually, gone, heap_bytes, serving
from thinvoice_server.service.address import Address
from thinvoice_shared.errors import InputError
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Grammar, Request


def test_workers_are_counted_together_replaced_and_never_orphaned():
    packets = packets_of("commands")
    expected = solo(COMMANDS, packets)
    with serving("--metrics", "127.0.0.1:0", env={**os.environ, "THINVOICE_WORKERS": "2"}) as server:
        for _ in range(12):
            assert results_of(server.address, COMMANDS, packets) == expected
        first, second = server.workers()
        doomed = [first, *first.children()]
        first.kill()
        eventually(lambda: all(map(gone, doomed)))
        eventually(lambda: len(server.workers()) == 2 and server.metrics()["thinvoice_workers"] == 2)
        assert second in server.workers()
        for _ in range(4):
            assert results_of(server.address, COMMANDS, packets) == expected

        metrics = server.metrics()
        assert metrics["thinvoice_worker_deaths_total"] == 1
        assert metrics["thinvoice_calls_total OK"] == 16
        assert metrics["thinvoice_finals_total true"] + metrics["thinvoice_finals_total false"] == 16 * len(
            expected
        )
        assert metrics["thinvoice_speech_seconds_total"] == pytest.approx(
            16 * sum(packet.frames for packet in packets if packet.payload) / 100
        )
        assert metrics["thinvoice_grammars_compiled_total"] <= 3
        assert metrics["thinvoice_streams"] == 0

        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        eventually(lambda: all(map(gone, family)))


def test_sigterm_lets_streams_finish_and_takes_no_more():
    packets = packets_of("commands")
    with (
        serving("--drain-timeout", 60) as server,
        calling(server.address, opening(COMMANDS), carrying(*packets[:2])) as call,
        connect(server.address) as channel,
    ):
        health = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        next(call.responses), next(health)
        server.process.terminate()
        assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
        health.cancel()
        eventually(lambda: status_of(lambda: results_of(server.address, COMMANDS, [])) == "UNAVAILABLE")
        call.send(carrying(*packets[2:]))
        assert call.finish() == solo(COMMANDS, packets)
        assert server.process.wait(15) == 0
        assert [entry["event"] for entry in server.logs() if entry["level"] != "info"] == []


@pytest.mark.slow
def test_a_stream_that_outlasts_the_drain_is_told_to_resume():
    with serving("--drain-timeout", 0.3) as server, calling(server.address, opening(COMMANDS)) as call:
        next(call.responses)
        server.process.send_signal(signal.SIGINT)
        assert status_of(lambda: list(call.responses)) == "UNAVAILABLE"
        assert server.process.wait(15) == 0


def test_a_busy_port_is_an_error(cli, server_address):
    with socket.create_server(("127.0.0.1", 0)) as other:
        for address in (server_address, f"127.0.0.1:{other.getsockname()[1]}"):
            done = cli("serve", "--listen", address, timeout=60)
            assert done.returncode == 1
            assert f"cannot listen on {address}: address already in use" in done.stderr


def test_a_port_is_claimed_before_any_worker_listens_and_is_free_again_at_once():
    with socket.create_server(("127.0.0.1", 0)) as earlier, socket.create_connection(earlier.getsockname()):
        address = Address.of(earlier)
        earlier.accept()[0].close()  # leaves a connection in TIME_WAIT
    _, claim = address.reserve()
    with claim, pytest.raises(InputError, match="already in use"):
        address.reserve()


def test_the_private_server_exits_with_its_standard_input():
    command = [sys.executable, "-m", "thinvoice_server.service"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        address, packets = child.stdout.readline().strip(), packets_of("digits")
        assert results_of(address, DIGITS, packets) == solo(DIGITS, packets)
        child.stdin.close()
        assert child.wait(10) == 0


@pytest.fixture(scope="module")
def strict():
    with serving("--max-streams", 2, "--idle-timeout", 1, "--metrics", "127.0.0.1:0") as server:
        yield server


def test_streams_past_the_limit_are_refused_and_idle_ones_give_way(strict):
    with calling(strict.address, opening(COMMANDS)) as quiet, calling(strict.address) as mute:
        eventually(lambda: strict.metrics()["thinvoice_streams"] == 2)
        assert status_of(lambda: results_of(strict.address, COMMANDS, [])) == "RESOURCE_EXHAUSTED"
        for call in (quiet, mute):
            assert status_of(lambda call=call: list(call.responses)) == "DEADLINE_EXCEEDED"
    with calling(strict.address, opening(COMMANDS)) as call:
        for frame in range(5):
            call.send(carrying(Packet(frame, 1)))
            time.sleep(0.3)
        assert call.finish() == []


@pytest.mark.slow
def test_a_client_that_does_not_read_is_held_back_and_then_dropped(strict):
    (worker,) = strict.workers()
    before = heap_bytes(worker)
    with calling(strict.address, opening(VERBOSE), carrying(*repeated(packets_of("commands"), 5000))):
        eventually(lambda: strict.metrics()["thinvoice_streams"] == 1)
        eventually(lambda: strict.metrics()["thinvoice_streams"] == 0, within=60)
    assert heap_bytes(worker) - before < 30e6


@pytest.mark.slow
def test_a_dead_compiler_is_replaced():
    request, packets = Request(grammar=Grammar("yes\nleft\nstop", "phrases")), packets_of("commands")
    with serving() as server:
        compilers = server.workers()[0].children()
        for compiler in compilers:
            compiler.kill()
        eventually(lambda: all(map(gone, compilers)))
        assert results_of(server.address, request, packets) == solo(request, packets)


@pytest.mark.slow
def test_workers_share_their_memory():
    with serving("--workers", 3) as server:
        for _ in range(12):
            results_of(server.address, Request(), packets_of("digits"))
        for worker in server.workers():
            memory = worker.memory_full_info()
            assert memory.uss < memory.rss / 3
