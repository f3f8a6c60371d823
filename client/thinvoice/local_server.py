"""A private server on loopback, for recognising on the machine that has the audio."""

import importlib.util
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Self

from thinvoice_shared.errors import ModelError, ThinvoiceError

INSTALL_SERVER = "pip install 'thinvoice[server]'"


class LocalServer:
    """A child process. It exits when its standard input closes, so it cannot outlive its parent.

    with LocalServer() as server, Client(server.address) as client:
        ...
    """

    def __init__(self, model: str | Path | None = None) -> None:
        if importlib.util.find_spec("thinvoice_server") is None:
            raise ThinvoiceError(f"this install has no server: give a server's address, or {INSTALL_SERVER}")
        # -P keeps modules in the user's folder off the child's path; its own session keeps Ctrl-C from it.
        command = [sys.executable, "-P", "-m", "thinvoice_server.service", *([str(model)] if model else [])]
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )

    @cached_property
    def address(self) -> str:
        """Waits until the server is ready."""
        assert self._child.stdout
        line = self._child.stdout.readline().strip()
        if line.startswith("error: "):
            raise ModelError(line.removeprefix("error: ") + self._child.stdout.read().rstrip())
        if not line:
            raise ThinvoiceError(
                f"the local server did not start: it exited with status {self._child.wait()}"
            )
        return line

    def close(self) -> None:
        with self._child:
            self._child.kill()  # it holds no state

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
