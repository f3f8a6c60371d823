"""The server that a command talks to: one that was named, or one of its own."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from thinvoice.cli.options import gathered, security_options
from thinvoice.link.security import Security
from thinvoice.local_server import LocalServer


@dataclass(frozen=True)
class Destination:
    model: str
    """For the request. A server of our own has only the one."""
    security: Security
    server: str | LocalServer

    @property
    def is_local(self) -> bool:
        return isinstance(self.server, LocalServer)

    @property
    def address(self) -> str:
        """Waits for a server of our own, so ask after the slow imports: it starts meanwhile."""
        return self.server.address if isinstance(self.server, LocalServer) else self.server


@gathered(
    "destination",
    click.option(
        "--server", metavar="HOST:PORT", envvar="THINVOICE_SERVER", help="[default: start one on loopback]"
    ),
    click.option(
        "--model",
        metavar="NAME_OR_DIR",
        default="",
        help="A bundled model or a folder; with --server, a name.",
    ),
)
def _server_options(server: str | None, model: str, security: Security) -> Destination:
    # OpenBLAS's idle threads spin for longer than our products take.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if server:
        return Destination(model, security, server)
    return Destination("", Security(), click.get_current_context().with_resource(LocalServer(model)))


def destination_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """A server of our own lasts until the command ends."""
    return security_options(_server_options(command))
