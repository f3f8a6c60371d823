"""From start to exit of `thinvoice transcribe` on 3.4 s of speech with a grammar.

python -m tests.bench.startup
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time

from tests.bench.cuts import EXAMPLES
from tests.conftest import THINVOICE
from tests.server.service.running import serving


def timed(options, environment):
    """Seconds of the clock and of CPU."""
    command = [THINVOICE, "transcribe", "audio/digits.flac", "--grammar", "grammars/digits.jsgf", *options]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(command, cwd=EXAMPLES, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, sum(after[:2]) - sum(before[:2])


def main():
    with tempfile.TemporaryDirectory() as bytecode, serving() as server:
        # An install has bytecode, so the first run writes it and is not counted.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        for name, options in {
            "with --server": ["--server", server.address],
            "with its own server": [],
        }.items():
            runs = [timed(options, environment) for _ in range(6)][1:]
            clock, cpu = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: {clock:.2f} s, and {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
