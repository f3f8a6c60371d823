"""Long, many, greedy and dead streams. Bounds on time are loose: they catch stalls, not slowness."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.load.clips import commands_clip
from tests.load.memory import FLAGS, KINDS, bytes_a_stream, endless_speech, unbroken_speech
from tests.proxy import Proxy
from tests.server.service.calls import (
    COMMANDS,
    DIGITS,
    Call,
    calling,
    carrying,
    connect,
    opening,
    packets_of,
    repeated,
    results_of,
    solo,
)
from tests.server.service.running import eventually, heap_bytes, serving
from thinvoice_shared.request import Grammar, Request
from thinvoice_train.loadtest.target import Target
from thinvoice_train.loadtest.trial import run_trial

pytestmark = pytest.mark.slow

STALL = 1.0


@pytest.fixture(scope="module")
def server():
    with serving(*FLAGS, "--keepalive", 1, "--keepalive-timeout", 2, "--grammar-cache", 1) as server:
        yield server


@pytest.mark.parametrize(("kind", "streams", "limit"), [("grammar", 40, 0.3e6), ("dictation", 12, 3e6)])
def test_memory_of_a_live_stream(kind, streams, limit):
    with serving(*FLAGS) as fresh:
        assert bytes_a_stream(fresh, *KINDS[kind], streams) < limit


def test_speech_without_a_pause_keeps_memory_flat_and_times_exact(server):
    speech = unbroken_speech("digits")
    finals, memory = zip(*endless_speech(server, DIGITS, "digits", hours=0.3), strict=True)
    assert max(memory) - memory[len(memory) // 4] < 2e6
    # The same words come round with the same frames, so any drift would show as new offsets within the loop.
    words = [word for final in finals for best in final.alternatives[:1] for word in best.words]
    early, late = (
        {(w.word, w.start_frame % speech[-1].end) for w in part} for part in (words[:500], words[-50:])
    )
    assert words[-1].start_frame > 0.29 * 3600 * 100
    assert len(late & early) > len(late) / 2


def test_ten_thousand_cancelled_calls_leave_nothing_behind(server):
    messages = opening(COMMANDS), carrying(*packets_of("commands")[:1])
    ends = server.workers()[0], psutil.Process()

    def cycles(count):
        for number in range(count):
            with calling(server.address, *messages) as call:
                if number % 4:  # the rest are cancelled at whatever stage they have reached
                    next(call.responses)
                call.responses.cancel()
        eventually(lambda: server.metrics()["thinvoice_streams"] == 0)
        return [heap_bytes(end) for end in ends]

    for before, after in zip(cycles(2000), cycles(8000), strict=True):
        assert after - before < 8e6
    assert {entry["level"] for entry in server.logs()} == {"info"}


def test_a_black_holed_link_frees_its_slot_and_a_quiet_one_lives(server):
    packets = packets_of("commands")
    with (
        Proxy(server.address) as proxy,
        calling(proxy.address, opening(COMMANDS)) as lost,
        connect(server.address, options=[("grpc.keepalive_time_ms", 300)]) as channel,
    ):
        quiet = Call(channel, opening(COMMANDS))
        next(lost.responses), next(quiet.responses)
        proxy.black_hole = True
        assert server.metrics()["thinvoice_streams"] == 2
        eventually(lambda: server.metrics()["thinvoice_streams"] == 1, within=1 + 2 + 3)
        quiet.send(carrying(*packets))
        assert quiet.finish() == solo(COMMANDS, packets)


def test_the_grammar_cache_is_bounded(server):
    for length in range(1, 100):
        results_of(server.address, Request(grammar=Grammar("yes " * length, "phrases")), [])
    assert 0.5e6 < server.metrics()["thinvoice_grammar_cache_bytes"] <= 1e6


def test_uploads_and_huge_grammars_do_not_delay_live_streams(server):
    clip = commands_clip()
    upload = carrying(*repeated(unbroken_speech("digits"), 5000))
    sentences = itertools.product(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"], repeat=5
    )
    huge = "\n".join(" ".join(words + words[::-1]) for words in itertools.islice(sentences, 0, None, 3))
    with ExitStack() as greedy:
        for _ in range(4):
            next(greedy.enter_context(calling(server.address, opening(DIGITS), upload)).responses)
        greedy.enter_context(calling(server.address, opening(Request(grammar=Grammar(huge, "phrases")))))
        before = server.metrics()["thinvoice_speech_seconds_total"]
        trial = run_trial(Target(server.address), COMMANDS, [clip], 10, seconds=4, ramp=1)
        heard = server.metrics()["thinvoice_speech_seconds_total"] - before
        assert heard > 3 * 14 * 5  # uploads got spare time
    assert trial.bearable(p99=STALL), trial


def test_waves_at_twice_capacity_are_cut_off_and_the_admitted_are_served():
    clip, done = commands_clip(), threading.Event()

    def slowest_health_check(address):
        slowest = 0.0
        with connect(address) as channel:
            while not done.wait(0.1):
                asked = time.monotonic()
                health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=10)
                slowest = max(slowest, time.monotonic() - asked)
        return slowest

    with serving("--max-load", 0.1, "--metrics", "127.0.0.1:0") as small, ThreadPoolExecutor() as threads:
        health = threads.submit(slowest_health_check, small.address)
        try:
            streams = 200
            for _ in range(3):
                wave = run_trial(
                    Target(small.address), COMMANDS, [clip], streams, clip.finals[0].due + 0.1, ramp=0
                )
                assert wave.refused and not wave.failed, wave
                assert wave.latency.p99 < STALL
                assert small.metrics()["thinvoice_streams"] == 0
                streams = max(100, 2 * wave.endings["OK"])
        finally:
            done.set()
        assert health.result() < STALL
