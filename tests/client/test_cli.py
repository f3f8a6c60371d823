"""`thinvoice transcribe` as a process, against a real server."""

import json
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import soundfile

from tests.conftest import THINVOICE
from tests.proxy import Proxy
from tests.server.service.running import eventually, gone


@pytest.fixture(autouse=True)
def in_examples(examples, monkeypatch):
    monkeypatch.chdir(examples)


@pytest.fixture
def transcribe(cli, server_address):
    def run(*arguments, grammar="commands", **options):
        language = ["--grammar", f"grammars/{grammar}.jsgf"] if grammar else []
        return cli("transcribe", "--server", server_address, *language, *arguments, **options)

    return run


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def pcm(name):
    return soundfile.read(f"audio/{name}.flac", dtype="int16")[0].tobytes()


def test_json_has_the_documented_shape(transcribe):
    (answer,) = lines(transcribe("./audio/rover.flac", "--json", grammar="rover"))
    assert (answer["file"], answer["text"], answer["matched"]) == (
        "./audio/rover.flac",
        "go left three",
        True,
    )
    assert answer["slots"] == {"action": "go", "direction": "left", "steps": "three"}
    assert [set(word) for word in answer["words"]] == [{"word", "start", "end", "confidence"}] * 3
    assert 0.2 < answer["words"][0]["start"] < answer["words"][2]["end"] <= answer["audio_seconds"]
    assert answer["audio_seconds"] == pytest.approx(soundfile.info("audio/rover.flac").duration, abs=0.02)
    assert 0 < answer["confidence"] <= 1 and 50 < answer["payload_bytes"] < 400


def test_a_bad_recording_is_reported_and_the_batch_goes_on(transcribe, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    soundfile.write(tmp_path / "quiet.wav", np.zeros(16000), 16000)
    names = [
        tmp_path / "bad.wav",
        tmp_path / "absent.wav",
        tmp_path,
        tmp_path / "quiet.wav",
        "audio/commands.flac",
    ]
    done = transcribe(*names, "--json")
    assert done.returncode == 1 and "bad.wav" in done.stderr and "absent.wav" in done.stderr
    assert [(a["text"], a["matched"], "error" in a) for a in lines(done)] == [
        *[("", False, True)] * 3,
        ("", False, False),
        ("yes left stop", True, False),
    ]


def test_no_speech_is_not_an_error(transcribe):
    done = transcribe("-", "--raw", "s16le:8000", input=bytes(16000))
    assert (done.returncode, done.stdout) == (0, "") and "no speech" in done.stderr


def test_stored_packets_give_what_their_audio_gives(transcribe, cli, tmp_path):
    assert cli("encode", "audio/digits.flac", "--out", tmp_path / "digits.tvp").returncode == 0
    audio, stored = lines(
        transcribe("audio/digits.flac", tmp_path / "digits.tvp", "--json", grammar="digits")
    )
    assert audio["text"] == "four one five nine two"
    assert audio | {"file": ""} == stored | {"file": ""}


def test_phrases_from_standard_input_as_subtitles(transcribe, tmp_path):
    (tmp_path / "phrases.txt").write_bytes("\ufeffYes\r\n\r\nLeft\r\nStop\r\n".encode())
    arguments = "-", "--raw", "s16le:16000", "--phrases", tmp_path / "phrases.txt", "--format", "srt"
    cues = [
        cue.split("\n")
        for cue in transcribe(*arguments, grammar=None, input=pcm("commands")).stdout.split("\n\n")
    ]
    assert [(cue[0], cue[2]) for cue in cues[:-1]] == [("1", "yes"), ("2", "left"), ("3", "stop")]


def test_a_single_utterance_ends_a_pipe_that_stays_open(server_address):
    command = [THINVOICE, "transcribe", "-", "--raw", "s16le:16000", "--server", server_address]
    command += ["--grammar", "grammars/commands.jsgf", "--single-utterance"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pcm("commands")[:64000])
        process.stdin.flush()
        assert (process.wait(30), process.stdout.read()) == (0, b"yes\n")


def test_an_interrupt_ends_live_input_and_still_answers(server_address):
    command = [THINVOICE, "transcribe", "audio/commands.flac", "--realtime", "--server", server_address]
    command += ["--grammar", "grammars/commands.jsgf", "--format", "events"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        first = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert (first["text"], first["ending"], process.wait(30)) == ("yes", "complete", 0)
        assert b"stop" not in process.stdout.read()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--model", "absent"], 3, "absent"),
        (["--grammar", "README.md"], 1, "line"),
        (["--mic"], 2, "or --mic"),
        (["--complete-timeout", "nan"], 2, "not a number"),
    ],
)
def test_a_fault_of_the_whole_run_is_said_once(transcribe, arguments, status, message):
    done = transcribe("audio/rover.flac", "audio/digits.flac", *arguments, grammar=None)
    assert (done.returncode, done.stdout) == (status, "")
    assert sum(message in line for line in done.stderr.splitlines()) == 1


def test_an_unreachable_server_has_its_own_status(cli):
    with Proxy(None) as proxy:
        done = cli("models", "--server", proxy.address)
    assert done.returncode == 4 and f"cannot reach {proxy.address}" in done.stderr


def test_without_an_address_it_runs_its_own_server(cli):
    done = cli("transcribe", "audio/commands.flac", "--grammar", "grammars/commands.jsgf")
    assert (done.returncode, done.stdout) == (0, "yes\nleft\nstop\n")


@pytest.mark.slow
def test_its_own_server_does_not_outlive_a_kill():
    command = [
        THINVOICE,
        "transcribe",
        "audio/commands.flac",
        "--realtime",
        "--grammar",
        "grammars/commands.jsgf",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"yes\n"
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    eventually(lambda: children and all(map(gone, children)), within=5)


def test_the_command_line_starts_without_its_heavy_imports():
    code = "import sys, thinvoice.cli.transcribe; print({'numpy', 'grpc', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
