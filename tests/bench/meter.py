"""What one `thinvoice` command takes from start to exit, with any server that it starts."""

import subprocess
import sys
from typing import NamedTuple

from tests.conftest import THINVOICE

# A child starts with its parent's peak memory as its own, so a small process stands in between.
METER = """
import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(time.monotonic() - began, *resource.getrusage(resource.RUSAGE_CHILDREN)[:3], file=sys.stderr)
"""


class Measured(NamedTuple):
    output: str
    seconds: float
    cpu: float
    megabytes: float


def measure(*arguments, **options):
    """`options` are those of `subprocess.run`."""
    command = [sys.executable, "-c", METER, THINVOICE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    seconds, user, system, kilobytes = map(float, done.stderr.split())
    return Measured(done.stdout, seconds, user + system, kilobytes / 1024)


def timed(label, *arguments):
    """Prints the command's figures, and gives its standard output."""
    run = measure(*arguments)
    print(f"{label}: {run.seconds:.1f} s, {run.cpu:.1f} s of CPU, {run.megabytes:.0f} MB", flush=True)
    return run.output
