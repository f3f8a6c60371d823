"""What a device pays: CPU seconds for a second of audio, and resident memory, through `Encoder`.

    python -m tests.bench.client

Each case runs in a process of its own, on the bundled synthetic speech, repeated. The time is the best of
three passes; the memory is the peak, with the streaming client and gRPC imported.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import thinvoice.client  # noqa: F401 (a device has it loaded)
from thinvoice.audio import read, resample
from thinvoice.encoder import Encoder
from thinvoice.frontend import FRONT_ENDS
from thinvoice_shared import jit

SPEECH = Path(__file__).parents[2] / "examples/audio/dictation.flac"
CASES = [  # a profile or a front end, sample rate, seconds a feed, seconds in all
    ("standard", 16000, 0.5, 30),
    ("standard", 16000, 0.02, 30),
    ("standard", 48000, 0.05, 30),
    ("standard", 16000, 0.5, 600),
    ("low", 16000, 0.5, 30),
    ("wideband", 16000, 0.5, 30),
    ("advanced", 8000, 0.5, 30),
    ("basic", 8000, 0.5, 30),
]


def measure(name, rate, feed_seconds, seconds, numba):
    jit.accelerate(numba)
    samples, file_rate = read(SPEECH)
    samples = (resample(samples, file_rate, rate) * 32767).astype(np.int16)
    size = round(feed_seconds * rate)
    chunks = samples[: len(samples) // size * size].reshape(-1, size)

    def cpu_share(seconds):
        start = time.process_time()
        stage = FRONT_ENDS[name]() if name in FRONT_ENDS else Encoder(rate, name)
        for index in range(round(seconds / feed_seconds)):
            stage.feed(chunks[index % len(chunks)])
        stage.finish()
        return (time.process_time() - start) / seconds

    cpu_share(3)  # loads the kernels
    share = min(cpu_share(seconds) for _ in range(3))
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{share:.4f} | {kilobytes * 1024 / 1e6:.0f}"


def main():
    print("| Stage | Hz | Fed, s | Audio, s | NumPy, CPU s/s | MB | Numba, CPU s/s | MB |")
    print("|---|---|---|---|---|---|---|---|")
    for case in CASES:
        command = [sys.executable, "-m", "tests.bench.client"]
        results = [
            subprocess.check_output([*command, json.dumps([*case, numba])], text=True).strip()
            for numba in (False, True)
        ]
        print("|", " | ".join([*map(str, case), *results]), "|", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(measure(*json.loads(sys.argv[1])))
    else:
        main()
