"""`thinvoice wyoming`, through the `wyoming` package's own client, before a real server."""

import asyncio
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
import soxr
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event, async_read_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong

from tests.conftest import THINVOICE
from tests.server.service.running import serving

ROVER = "go left three"


@contextmanager
def bridging(*flags):
    """Gives the port. Ctrl-C must end the bridge without a traceback."""
    command = [THINVOICE, "wyoming", "--listen", "127.0.0.1:0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().removeprefix("listening on 127.0.0.1:"))
        finally:
            process.send_signal(signal.SIGINT)
            _, complaints = process.communicate(timeout=20)
        assert "Traceback" not in complaints, complaints


@pytest.fixture(scope="module")
def port(server_address, examples):
    with bridging("--server", server_address, "--grammar", examples / "grammars/rover.jsgf") as port:
        yield port


@pytest.fixture(scope="module")
def speech(examples):
    samples, rate = soundfile.read(examples / "audio/rover.flac")
    return soxr.resample(samples, rate, 16000)


def command(samples, rate=16000, width=2, channels=1):
    """What Home Assistant sends, but in chunks that split samples."""
    audio = (np.repeat(samples, channels) * 0.9 * 2 ** (8 * width - 1)).astype(f"<i{width}").tobytes()
    chunks = [AudioChunk(rate, width, channels, audio[at : at + 2047]) for at in range(0, len(audio), 2047)]
    return [Transcribe(language="en"), AudioStart(rate, width, channels), *chunks, AudioStop()]


async def converse(port, messages, answers):
    async with asyncio.timeout(60), AsyncTcpClient("127.0.0.1", port) as client:
        for message in messages:
            await client.write_event(message if isinstance(message, Event) else message.event())
        return [await client.read_event() for _ in range(answers)]


def texts(port, messages, answers=1):
    return [Transcript.from_event(each).text for each in asyncio.run(converse(port, messages, answers))]


def test_it_describes_itself_and_passes_over_unknown_events(port):
    info, pong = asyncio.run(converse(port, [Event("synthesize"), Describe(), Ping("here")], 2))
    (program,) = Info.from_event(info).asr
    assert program.installed and program.name == "thinvoice"
    assert [(model.name, model.installed, model.languages) for model in program.models] == [
        ("en", True, ["en"])
    ]
    assert Pong.from_event(pong).text == "here"


def test_one_connection_carries_commands_silence_and_other_formats(port, speech):
    stereo = command(soxr.resample(speech, 16000, 44100), 44100, width=4, channels=2)
    abandoned = command(speech)[:-10]
    messages = [*command(speech), *command(np.zeros(8000)), *abandoned, *stereo, AudioStop()]
    assert texts(port, messages, 4) == [ROVER, "", ROVER, ""]


def test_callers_are_kept_apart_and_one_may_hang_up(port, speech):
    async def together():
        hangs_up = converse(port, command(speech)[:20], 0)
        return await asyncio.gather(
            hangs_up, *(converse(port, command(x), 1) for x in (speech, 0 * speech, speech))
        )

    assert [event.data["text"] for events in asyncio.run(together()) for event in events] == [
        ROVER,
        "",
        ROVER,
    ]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([AudioStart(0, 2, 1)], "sample rate"),
        ([AudioStart(16000, 7, 1)], "width"),
        ([Event("audio-start", {"rate": 16000})], "malformed"),
        ([AudioStart(16000, 2, 1), AudioChunk(8000, 2, 1, b"\0\0")], "changed"),
    ],
)
def test_bad_audio_gets_an_error_and_then_the_end(port, messages, cause):
    error, end = asyncio.run(converse(port, messages, 2))
    assert cause in Error.from_event(error).text
    assert end is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"[1]\n", "malformed"),
        (b"GET / HTTP/1.1\n", "not JSON"),
        (b'{"type": "audio-chunk", "payload_length": 5000000}\n', "smaller"),
    ],
)
def test_a_bad_header_is_refused_at_once(port, line, cause):
    async def send():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(line)
        answer = await asyncio.wait_for(async_read_event(reader), 20)
        writer.close()
        return answer

    assert cause in Error.from_event(asyncio.run(send())).text


def test_a_bad_grammar_or_a_busy_port_stops_it_from_starting(cli, server_address, port, examples, tmp_path):
    (bad := tmp_path / "bad.jsgf").write_text("#JSGF V1.0; grammar g; public <a> = <missing>;")
    flags = "wyoming", "--server", server_address, "--listen", f"127.0.0.1:{port}", "--grammar"
    for grammar, cause in (bad, "missing"), (examples / "grammars/rover.jsgf", "cannot listen"):
        done = cli(*flags, grammar, timeout=60)
        assert done.returncode == 1 and cause in done.stderr


@pytest.mark.slow
def test_it_starts_its_own_server_with_phrases(speech, tmp_path):
    (phrases := tmp_path / "phrases.txt").write_text("Go left three.\r\nStop!\r\n", encoding="utf-8-sig")
    with bridging("--phrases", phrases) as port:
        assert texts(port, command(speech)) == [ROVER]


@pytest.mark.slow
def test_a_lost_server_is_an_error_and_not_an_endless_wait(speech):
    with serving() as server, bridging("--server", server.address, "--give-up", 1) as port:
        server.process.terminate()
        server.process.wait()
        error, end = asyncio.run(converse(port, command(speech), 2))
    assert Error.from_event(error).code == "LinkError" and end is None
