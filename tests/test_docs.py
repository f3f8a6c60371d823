"""Runs the shell and Python blocks of the README and the manual, among the files that they name.

Commands are changed only as `STAND_INS` says: every address becomes one on loopback, a recording stands in for
the microphone, and what is long gets a toy size.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import trustme

import thinvoice
from tests.conftest import ROOT
from tests.server.service.running import serving
from tests.train.tunes import WORDS, say
from thinvoice_server.language.arpa import write_arpa
from thinvoice_train.language.kneser_ney import estimate

pytestmark = pytest.mark.slow
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```sh" in page.read_text()
]
STAND_INS = {
    r"^(thinvoice (?:serve|wyoming)\b.*)": r"\1 --listen 127.0.0.1:0",
    r"(--metrics) 127\.0\.0\.1:9464": r"\1 127.0.0.1:0",
    r"--listen 0\.0\.0\.0:50051": "",
    r"(127\.0\.0\.1|HOST):50051|asr\.example\.com:443": "{server}",
    r"HOST:9464": "{metrics}",
    r"--mic\b": "speech.wav",
    r"^arecord [^|]*": "cat speech.wav ",
    r"^(thinvoice loadtest .*)(?:--capacity|--streams \d+)": r"\1--streams 2 --seconds 2 --ramp 0",
    r"^thinvoice train\b": "thinvoice train --workers 1 --cache cache",
}
RUN_ELSEWHERE = "make ", "python -m thinvoice_train.studies ", "python -m thinvoice_train.codec_tables "
"""By `.ci/run`, and at toy size by `test_studies` and `test_codec_tables`."""


@pytest.fixture(scope="module")
def server():
    with serving("--metrics", "127.0.0.1:0") as server:
        yield server


@pytest.fixture(scope="module")
def files(tmp_path_factory, examples):
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    shutil.copytree(examples, folder / "examples")
    for name in ("speech.wav", "order.wav", "calls/1.wav", "my-noises/1.wav", "my-corpus/turn_on/1.wav"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, *soundfile.read(examples / "audio/home.flac"))
    for word in WORDS:
        (folder / "my-words" / word).mkdir(parents=True)
        for take in range(24):
            soundfile.write(folder / f"my-words/{word}/{take}.wav", say(word, random), 16000)
    for name in ("corpus", "other-corpus"):
        (folder / name).symlink_to("my-words")
    shutil.copy(examples / "grammars/home.jsgf", folder / "orders.jsgf")
    texts = dict.fromkeys(
        ["phrases.txt", "commands.txt", "notes.txt"], "turn on the kitchen light\ncall zoey\n"
    )
    texts["lexicon.txt"] = "".join(f"{word} {' '.join(word)}\n" for word in WORDS)
    for name, text in (texts | {"names.dict": "zoey Z OW IY\n", "token": "secret\n"}).items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in ("my-text.arpa", "other.arpa"):
        write_arpa(folder / name, *estimate([["turn", "on"], ["turn", "off"]], 2))
    certificate = trustme.CA().issue_cert("localhost")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    return folder


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, server):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        line = re.sub(r"\s+# .*", "", line)
        for pattern, stand_in in STAND_INS.items():
            line = re.sub(
                pattern, stand_in.format(server=server.address, metrics=server.metrics_address), line
            )
        hosts = re.findall(r"\b([\w.]+):\d{2,5}\b", line)
        assert set(hosts) <= {"127.0.0.1"}, f"no stand-in for the address in {line}"
        if not line.startswith(RUN_ELSEWHERE):
            yield line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page(page, server, files, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    where = {
        "cwd": shutil.copytree(files, tmp_path / "here"),
        "env": os.environ | {"PATH": path},
        "text": True,
    }
    missing = []
    for line in commands(page, server):
        if not shutil.which(program := line.split()[0], path=path):
            missing.append(program)
        elif "--listen" in line:
            with subprocess.Popen(f"exec {line}", shell=True, stdout=subprocess.PIPE, **where) as process:
                announcement = process.stdout.readline()
                process.terminate()
            assert announcement.startswith("listening on 127.0.0.1:"), line
        else:
            done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, **where)
            assert done.returncode == 0 and "Traceback" not in done.stderr, f"{line}\n{done.stderr}"
    if missing:
        pytest.skip(f"ran all but the commands of {', '.join(missing)}, which is not installed")


def test_the_python_of_the_device_page(server, examples, monkeypatch, capsys):
    (program,) = blocks(ROOT / "docs/device.md", "python")
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(
        thinvoice, "Microphone", lambda: thinvoice.open_audio(examples / "audio/commands.flac")
    )
    exec(program.replace("127.0.0.1:50051", server.address), {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("yes {}")
