"""`thinvoice serve`."""

from dataclasses import fields
from typing import Any

import click

from thinvoice_server.service.settings import Settings

_OPTIONS: list[click.Parameter] = [
    click.Option(
        ["--" + setting.name.replace("_", "-")],
        default=setting.default,
        envvar=f"THINVOICE_{setting.name.upper()}",
        show_default=bool(setting.default),
        show_envvar=True,
        **setting.metadata,
    )
    for setting in fields(Settings)
]


@click.command(params=_OPTIONS)
def serve(**settings: Any) -> None:
    """Serve recognition over gRPC.

    Prints `listening on HOST:PORT` once every worker is ready. Logs go to standard error as JSON lines.
    """
    from thinvoice_server.service.supervisor import supervise  # slow to import, and --help needs none of it

    def announce(address: str, metrics: str | None) -> None:
        click.echo(f"listening on {address}" + (f", metrics on {metrics}" if metrics else ""))

    supervise(Settings(**settings), on_ready=announce)
