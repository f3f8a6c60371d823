"""`thinvoice loadtest` itself, at toy size."""

import json
import threading
import time
from dataclasses import replace

import pytest

from tests.load.clips import commands_clip
from tests.server.service.calls import COMMANDS
from thinvoice_train.loadtest.clips import Clip, bundled_examples
from thinvoice_train.loadtest.target import Target
from thinvoice_train.loadtest.traffic import timetable
from thinvoice_train.loadtest.trial import find_capacity, run_trial


@pytest.mark.parametrize("capacity", [0, 1, 7, 50, 333, 5000])
def test_the_search_finds_capacity_to_a_tenth(capacity):
    assert capacity / 1.1 <= find_capacity(lambda streams: streams <= capacity, start=50) <= capacity


def test_the_timetable_keeps_every_line_busy_from_the_ramp_to_the_end():
    plays = list(timetable([Clip([], [], 2.5), Clip([], [], 3600.0)], lines=40, ramp=5, end=20))
    for moment, busy in [(5.01, 40), (11.1, 40), (19.99, 40), (20.01, 0)]:
        assert sum(start <= moment < start + clip.seconds for start, clip in plays) == busy


def test_a_final_unlike_the_solo_decode_is_a_failure(server_address):
    clip = commands_clip()
    first, second = clip.finals[:2]
    swapped = replace(clip, finals=[replace(first, message=second.message)])
    trial = run_trial(Target(server_address), COMMANDS, [swapped], 2, first.due + 0.05, ramp=0)
    assert trial.endings == {"WRONG": 2}
    assert not trial.bearable(p99=100)


@pytest.mark.slow
def test_the_generator_notices_when_it_cannot_keep_up(server_address):
    def hog():
        until = time.monotonic() + 2
        while time.monotonic() < until:
            sum(range(10_000_000))  # holds the interpreter throughout

    clip = commands_clip()
    (thread := threading.Thread(target=hog)).start()
    trial = run_trial(Target(server_address), COMMANDS, [clip], 5, 1.5, ramp=0)
    thread.join()
    assert trial.generator_bound


@pytest.mark.slow
def test_the_command_with_its_own_server_and_examples(cli, examples, tmp_path):
    assert bundled_examples()
    done = cli(
        *("loadtest", "--grammar", examples / "grammars/commands.jsgf", "--streams", 8),
        *("--seconds", 5, "--ramp", 1, "--json", "--plot", tmp_path / "load.svg"),
    )
    assert done.returncode == 0, done.stderr
    (trial,) = json.loads(done.stdout)["trials"]
    assert list(trial["endings"]) == ["OK"]
    assert 0 < trial["latency"]["p50"] <= trial["latency"]["p99"]
    assert 100 < trial["bits_up"] < 2000
    assert trial["server_memory_bytes"] > 20e6
    assert "Live streams" in (tmp_path / "load.svg").read_text()
