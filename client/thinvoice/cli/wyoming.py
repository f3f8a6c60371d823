"""`thinvoice wyoming`."""

import contextlib
import ipaddress
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from thinvoice.cli.exits import report
from thinvoice.cli.options import grammar_options, seconds_option, security_options
from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security
from thinvoice.local_server import LocalServer
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_shared.request import Grammar, Request, Timeouts

if TYPE_CHECKING:
    from thinvoice.aio import AsyncClient

_TIMEOUTS = Timeouts(incomplete=15.0)
"""The caller decides when a command is over, so a hesitation must not cut one in two."""


def _host_and_port(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host.strip("[]") or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address: write HOST:PORT, as in 127.0.0.1:10300")
    return host.strip("[]"), int(port)


@click.command()
@click.option(
    "--listen", type=_host_and_port, metavar="HOST:PORT", default="127.0.0.1:10300", show_default=True
)
@click.option(
    "--model", metavar="NAME_OR_DIR", default="", help="A bundled model or a folder; with --server, a name."
)
@click.option("--language", default="en", show_default=True, metavar="TAG", help="What the model speaks.")
@grammar_options
@click.option("--min-confidence", type=click.FloatRange(0, 1), metavar="P", help="A no-match below this.")
@click.option("--profile", default=Request.profile, show_default=True, help="Codec profile.")
@click.option(
    "--server", metavar="HOST:PORT", envvar="THINVOICE_SERVER", help="[default: start one on loopback]"
)
@security_options
@seconds_option("--give-up", 15.0, "Fail a command after this long without progress.")
def wyoming(
    *, listen: tuple[str, int], model: str, language: str, grammar: Grammar | None,
    min_confidence: float | None, profile: str, server: str | None, security: Security, give_up: float,
) -> None:  # fmt: skip
    """Be Home Assistant's speech-to-text service."""
    if find_spec("wyoming") is None:
        raise ThinvoiceError("this command needs thinvoice's `wyoming` extra: pip install wyoming")
    request = Request(
        model if server else "", profile, grammar, min_confidence=min_confidence, timeouts=_TIMEOUTS
    )
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with contextlib.ExitStack() as stack:
        local = None if server else stack.enter_context(LocalServer(model))
        import asyncio  # late, so that the local server starts meanwhile

        from thinvoice.aio import AsyncClient

        if local:
            server, security = local.address, Security()
        assert server
        client = AsyncClient(server, security, LinkPolicy(give_up=give_up))
        asyncio.run(_serve(client, request, language, *listen))


async def _serve(client: "AsyncClient", request: Request, language: str, host: str, port: int) -> None:
    from thinvoice.wyoming_bridge import Bridge

    async with client:
        bridge = await Bridge.connect(client, request, language)
        try:
            listener = await bridge.listen(host, port)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
        for bound in listener.sockets:
            host, port = bound.getsockname()[:2]
            if not ipaddress.ip_address(host).is_loopback:
                report("Wyoming has no passwords or encryption: anyone who can reach this port can use it")
            click.echo(f"listening on [{host}]:{port}" if ":" in host else f"listening on {host}:{port}")
        await listener.get_loop().create_future()  # until Ctrl-C; `serve_forever` would then wait for callers
