"""From start to exit of `thinvoice transcribe` on 3.4 s of speech with a grammar.

python -m tests.bench.startup
"""

import os
import tempfile
from statistics import median

from tests.bench.cuts import EXAMPLES
from tests.bench.meter import measure
from tests.server.service.running import serving

COMMAND = "transcribe", "audio/digits.flac", "--grammar", "grammars/digits.jsgf"


def main():
    with tempfile.TemporaryDirectory() as bytecode, serving() as server:
        # An install has bytecode, so the first run writes it and is not counted.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        for name, options in {
            "with --server": ["--server", server.address],
            "with its own server": [],
        }.items():
            runs = [measure(*COMMAND, *options, cwd=EXAMPLES, env=environment) for _ in range(6)][1:]
            clock, cpu = median(run.seconds for run in runs), median(run.cpu for run in runs)
            print(f"{name}: {clock:.2f} s, and {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
