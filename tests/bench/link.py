"""What crosses the link: IP bytes in speech and in silence, and finals over a bad link.

    sudo -E python -m tests.bench.link [SCENARIO...]

Each scenario paces a recording through `thinvoice transcribe` and `thinvoice serve`, in network namespaces of
its own. They run side by side, for five minutes. Bytes include setting up and closing the connection.
"""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
import trustme

from tests.conftest import THINVOICE
from tests.corpora import data_path
from tests.thin_link import SERVER, ThinLink
from thinvoice_train.corpora import load_audio, read_corpus

RATE = 16000
SECONDS = 300
BAD_LINK = {"bit_rate": 4800, "round_trip": 0.6, "loss": 0.05}


def run(recording, *options, tls=False, outage=None, **link_settings):
    """The JSON from `transcribe` with its diagnostics, the IP bytes up and down, and the seconds that it
    took."""
    serve = connect = ["--insecure"]
    with contextlib.ExitStack() as stack:
        if tls:
            authority = trustme.CA()
            pem = stack.enter_context(authority.issue_cert(SERVER).private_key_and_cert_chain_pem.tempfile())
            token = stack.enter_context(trustme.Blob(b"a-token-of-thirty-two-characters").tempfile())
            serve = ["--tls-cert", pem, "--tls-key", pem, "--tokens", token]
            connect = ["--ca", stack.enter_context(authority.cert_pem.tempfile()), "--token-file", token]
        link = stack.enter_context(ThinLink(**link_settings))
        command = [
            *link.on_server,
            THINVOICE,
            "serve",
            "--listen",
            f"{SERVER}:50051",
            "--workers",
            "1",
            *serve,
        ]
        server = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )
        stack.callback(server.terminate)
        assert server.stdout.readline().startswith(b"listening")

        for moment, down in zip(outage, (True, False), strict=True) if outage else ():
            timer = threading.Timer(moment, setattr, (link, "down", down))
            stack.callback(timer.cancel)
            timer.start()
        started = time.monotonic()
        command = [
            THINVOICE,
            "transcribe",
            recording,
            "--json",
            "--server",
            f"{SERVER}:50051",
            *connect,
            *options,
        ]
        done = subprocess.run([*link.on_client, *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr, tuple(link.sent), time.monotonic() - started


def bytes_of(recording, *options, tls=False):
    answer, _, (up, down), _ = run(recording, "--realtime", *options, tls=tls)
    payload, up, both = (
        8 * count / answer["audio_seconds"] for count in (answer["payload_bytes"], up, up + down)
    )
    return f"payload {payload:5.0f}, up {up:5.0f}, both directions {both:5.0f} bit/s"


def bad_link(recording, outage, seed):
    expected, *_ = run(recording)
    answer, diagnostics, _, seconds = run(recording, "--realtime", outage=outage, seed=seed, **BAD_LINK)
    return (
        f"{len(answer['utterances'])} finals, {'identical' if answer == expected else 'DIFFERENT'}; "
        f"{diagnostics.count('connected again')} reconnections; "
        f"done {seconds - answer['audio_seconds']:.1f} s after the audio"
    )


def write_recordings(folder):
    """Read sentences back to back, and a quiet room."""
    sentences = load_audio(read_corpus(data_path("corpora/read-dev")))
    speech = np.concatenate([samples for _, samples, _ in itertools.islice(sentences, 100)])[: SECONDS * RATE]
    soundfile.write(folder / "speech.wav", speech, RATE)
    soundfile.write(folder / "short.wav", speech[: len(speech) // 2], RATE)
    soundfile.write(folder / "silence.wav", np.random.default_rng(0).normal(0, 1e-3, SECONDS * RATE), RATE)
    return folder / "speech.wav", folder / "short.wav", folder / "silence.wav"


def main():
    with tempfile.TemporaryDirectory() as folder:
        speech, short, silence = write_recordings(Path(folder))
        scenarios = {
            "speech": lambda: bytes_of(speech),
            "speech-tls": lambda: bytes_of(speech, tls=True),
            "speech-every-frame": lambda: bytes_of(speech, "--keep-silence"),
            "speech-partials": lambda: bytes_of(speech, "--interim"),
            "speech-low": lambda: bytes_of(speech, "--profile", "low"),
            "silence": lambda: bytes_of(silence),
            "silence-tls": lambda: bytes_of(silence, tls=True),
            "outage-30s": lambda: bad_link(short, (40, 70), seed=0),
            "outage-60s": lambda: bad_link(short, (40, 100), seed=1),
        }
        with ThreadPoolExecutor(len(scenarios)) as pool:
            running = {name: pool.submit(scenarios[name]) for name in sys.argv[1:] or scenarios}
            for name, outcome in running.items():
                print(f"{name:20}{outcome.exception() or outcome.result()}", flush=True)
    sys.exit(any(outcome.exception() or "DIFFERENT" in outcome.result() for outcome in running.values()))


if __name__ == "__main__":
    main()
