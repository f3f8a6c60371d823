"""One worker's capacity, then its latency at 80%: `python -m tests.load.latency [LOADTEST ARGUMENTS]`.

Without arguments it plays the coffee orders under their grammar, then dictation, from THINVOICE_DATA's dev sets.
"""

import json
import subprocess
import sys

from tests.conftest import THINVOICE
from tests.corpora import data_path
from thinvoice_train.corpora import read_corpus


def workloads():
    orders, read = (
        sorted({each.audio for each in read_corpus(data_path(f"corpora/{name}-dev"))})
        for name in ("orders", "read")
    )
    return {
        "orders": [*orders[::3], "--grammar", data_path("corpora/orders-test/orders.jsgf")],
        "dictation": [*read[::6]],
    }


def loadtest(*arguments):
    command = [THINVOICE, "loadtest", "--json", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(name, arguments):
    start = 200 if "--grammar" in arguments else 40
    search = loadtest(*arguments, "--streams", start, "--capacity", "--seconds", 10)
    streams = max(1, round(0.8 * search["capacity"]))
    (trial,) = loadtest(*arguments, "--streams", streams, "--seconds", 20)["trials"]
    print(
        f"{name}: capacity {'at least ' * search['capacity_is_lower_bound']}{search['capacity']} streams. "
        f"At {streams}: last packet to final p99 {trial['latency']['p99'] * 1000:.0f} ms, "
        f"end of speech to final p95 {trial['speech_latency']['p95'] * 1000:.0f} ms, "
        f"{trial['server_cpu_per_audio_second']:.4f} CPU seconds an audio second, {trial['refused']} refused"
    )


if __name__ == "__main__":
    for name, arguments in ({"given": sys.argv[1:]} if sys.argv[1:] else workloads()).items():
        measure(name, arguments)
