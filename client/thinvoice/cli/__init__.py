"""The `thinvoice` command. Each subcommand is imported only when it is named."""

import logging
import os
import pkgutil
from typing import Any

import click

from thinvoice.cli.exits import exit_code, report
from thinvoice.local_server import INSTALL_SERVER
from thinvoice_shared.errors import ThinvoiceError

_CLIENT_COMMANDS = {
    "transcribe": "thinvoice.cli.transcribe:transcribe",
    "encode": "thinvoice.cli.encode:encode",
    "models": "thinvoice.cli.models:models",
    "wyoming": "thinvoice.cli.wyoming:wyoming",
}
# Described here so that the help needs no imports, and so that a client-only install can say what is missing.
_SERVER_COMMANDS = {
    "serve": "Run a server.",
    "train": "Train a model from recordings and their transcripts.",
    "evaluate": "Measure error rates, bit rate and speed.",
    "loadtest": "Load a server with live streams.",
    "align": "Find the times of a transcript's words.",
    "adapt": "Fit a model to a speaker or a room.",
    "inspect": "Show what a model or a recording holds.",
    "lm": "Build a language model.",
}


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="thinvoice.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list({**_CLIENT_COMMANDS, **_SERVER_COMMANDS, **_plugins()})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        target = _CLIENT_COMMANDS.get(name) or _plugins().get(name)
        if target is None and name in _SERVER_COMMANDS:
            raise ThinvoiceError(
                f"`{name}` is not in the client-only package; in its place, {INSTALL_SERVER}"
            )
        return pkgutil.resolve_name(target) if target else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            (name, _SERVER_COMMANDS.get(name) or self._summary(ctx, name)) for name in self.list_commands(ctx)
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def _summary(self, ctx: click.Context, name: str) -> str:
        try:
            command = self.get_command(ctx, name)
        except ImportError:
            command = None
        return command.get_short_help_str(70) if command else f"Needs {INSTALL_SERVER}"

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as our errors
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            report(f"this command needs the module {error.name}: {INSTALL_SERVER}")
            ctx.exit(1)
        except BrokenPipeError:
            raise  # click exits quietly
        except (ThinvoiceError, OSError) as error:
            report(error)
            ctx.exit(exit_code(error))
        except KeyboardInterrupt:
            ctx.exit(130)


def _print_version(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        from importlib.metadata import distributions

        for name in ("thinvoice", "thinvoice-client"):
            for installed in distributions(name=name):
                click.echo(f"{name} {installed.version}")
        ctx.exit()


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version.",
)
def main() -> None:
    """Speech recognition for links too thin to carry audio."""
    log = logging.getLogger("thinvoice")
    log.propagate = False
    log.handlers = [logging.StreamHandler()]
    log.handlers[0].setFormatter(logging.Formatter("thinvoice: %(message)s"))
    log.setLevel(logging.INFO)
