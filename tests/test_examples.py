import io
import runpy
import shutil
import subprocess
import sys
import threading

import pytest

import thinvoice


def test_voice_commands(examples, server_address):
    command = [sys.executable, "voice_commands.py", server_address, "audio/rover.flac"]
    assert subprocess.check_output(command, cwd=examples, text=True) == "moving left by three\n"


def test_push_to_talk(examples, server_address, monkeypatch, capsys):
    """A recording stands in for the microphone, which a test machine lacks."""
    recording = examples / "audio/digits.flac"

    class Microphone(threading.Event):
        sample_rate = 16000
        __enter__, __exit__, stop = (lambda self: self), (lambda *_: None), threading.Event.set

        def __iter__(self):
            yield thinvoice.audio.read(recording)[0]
            self.wait()

    with thinvoice.Client(server_address) as client:
        expected = " ".join(result.text for result in client.transcribe(recording) if result.matched)
    monkeypatch.setattr(thinvoice, "Microphone", Microphone)
    monkeypatch.setattr(sys, "argv", ["push_to_talk.py", server_address])
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n" * 4))
    runpy.run_path(examples / "push_to_talk.py")
    assert expected and capsys.readouterr().out.splitlines() == [expected] * 2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_a_client_in_javascript(examples, server_address, cli, tmp_path):
    folder = shutil.copytree(examples / "node", tmp_path / "examples/node")
    shutil.copytree(examples.parent / "proto", tmp_path / "proto")
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline"], cwd=folder, check=True)
    cli("encode", examples / "audio/commands.flac", "--out", tmp_path / "commands.tvp")
    command = [
        "node",
        "send_packets.js",
        server_address,
        tmp_path / "commands.tvp",
        examples / "grammars/commands.jsgf",
    ]
    assert subprocess.check_output(command, cwd=folder, text=True) == "yes\nleft\nstop\n"
