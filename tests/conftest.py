"""Fixtures that tests of several packages share."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
THINVOICE = Path(sys.executable).with_name("thinvoice")

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def examples():
    """The folder of synthetic recordings (audio/) and their grammars (grammars/)."""
    return ROOT / "examples"


@pytest.fixture(scope="session")
def server_address():
    """A real `thinvoice serve` with the default model. It is shared, so do not stop it."""
    from tests.server.service.running import serving

    with serving() as server:
        yield server.address


@pytest.fixture(scope="session")
def cli():
    """Runs the `thinvoice` command in a process of its own, and checks that it shows no traceback."""

    def run(*arguments, input=b"", **options):
        command = [THINVOICE, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
