"""One worker's capacity, then its latency at 80%: `python -m tests.load.latency [LOADTEST ARGUMENTS]`.

Without arguments it plays the command words with their grammar, then the dictation example.
"""

import json
import subprocess
import sys

from tests.server.service.calls import EXAMPLES
from tests.server.service.running import THINVOICE

WORKLOADS = {
    "commands": [EXAMPLES / "audio/commands.flac", "--grammar", EXAMPLES / "grammars/commands.jsgf"],
    "dictation": [EXAMPLES / "audio/dictation.flac"],
}


def loadtest(*arguments):
    command = [THINVOICE, "loadtest", "--json", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(name, arguments):
    search = loadtest(*arguments, "--capacity", "--seconds", 10)
    streams = max(1, round(0.8 * search["capacity"]))
    (trial,) = loadtest(*arguments, "--streams", streams, "--seconds", 30)["trials"]
    print(
        f"{name}: capacity {'at least ' * search['capacity_is_lower_bound']}{search['capacity']} streams. "
        f"At {streams}: last packet to final p99 {trial['latency']['p99'] * 1000:.0f} ms, "
        f"end of speech to final p95 {trial['speech_latency']['p95'] * 1000:.0f} ms, "
        f"{trial['server_cpu_per_audio_second']:.4f} CPU seconds an audio second, {trial['refused']} refused"
    )


if __name__ == "__main__":
    for name, arguments in ({"given": sys.argv[1:]} if sys.argv[1:] else WORKLOADS).items():
        measure(name, arguments)
