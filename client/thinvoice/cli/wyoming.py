"""`thinvoice wyoming`."""

import ipaddress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from thinvoice.cli.destination import Destination, destination_options
from thinvoice.cli.exits import report
from thinvoice.cli.options import confidence_option, grammar_options, seconds_option
from thinvoice.link.policy import LinkPolicy
from thinvoice_shared.address import join_address, split_address
from thinvoice_shared.errors import InputError, ThinvoiceError
from thinvoice_shared.request import Grammar, Request, Timeouts

if TYPE_CHECKING:
    from thinvoice.aio import AsyncClient

_TIMEOUTS = Timeouts(incomplete=15.0)
"""The caller decides when a command is over, so a hesitation must not cut one in two."""


@click.command()
@click.option("--listen", metavar="HOST:PORT", default="127.0.0.1:10300", show_default=True)
@click.option("--language", default="en", show_default=True, metavar="TAG", help="What the model speaks.")
@grammar_options
@confidence_option
@click.option("--profile", default=Request.profile, show_default=True, help="Codec profile.")
@destination_options
@seconds_option("--give-up", 15.0, "Fail a command after this long without progress.")
def wyoming(
    *, listen: str, language: str, grammar: Grammar | None, min_confidence: float | None, profile: str,
    destination: Destination, give_up: float,
) -> None:  # fmt: skip
    """Be Home Assistant's speech-to-text service."""
    if find_spec("wyoming") is None:
        raise ThinvoiceError("this command needs thinvoice's `wyoming` extra: pip install wyoming")
    host, port = split_address(listen)
    request = Request(destination.model, profile, grammar, min_confidence=min_confidence, timeouts=_TIMEOUTS)
    import asyncio  # late, so that a server of our own starts meanwhile

    from thinvoice.aio import AsyncClient

    client = AsyncClient(destination.address, destination.security, LinkPolicy(give_up=give_up))
    asyncio.run(_serve(client, request, language, host, port))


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
            click.echo(f"listening on {join_address(host, port)}")
        await listener.get_loop().create_future()  # until Ctrl-C; `serve_forever` would then wait for callers
