"""The server's settings. Each field is a flag of `thinvoice serve` and a THINVOICE_ variable."""

# ruff: noqa: RUF009  (`_setting` returns a dataclass field)

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds
from thinvoice_shared.transport import SERVER_KEEPALIVE

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PERIOD = click.FloatRange(0, 86_400, min_open=True)


def _setting(default: Any, meaning: str, **option: Any) -> Any:
    return field(default=default, metadata={"help": meaning, **option})


@dataclass(frozen=True)
class Settings:
    listen: str = _setting("127.0.0.1:50051", "Port 0 takes a free one.", metavar="HOST:PORT")
    model: tuple[str, ...] = _setting(
        (),
        "A model to offer; repeatable. A request that names none gets the first. Default: the bundled one.",
        type=click.Path(),
        multiple=True,
        metavar="NAME_OR_DIR",
    )
    workers: int = _setting(1, "Processes that decode. Give each a core.", type=click.IntRange(1, 1024))
    metrics: str | None = _setting(None, "Serve Prometheus metrics here, in plain HTTP.", metavar="HOST:PORT")
    log_level: str = _setting(
        "info", "At info, each call is logged.", type=click.Choice(["info", "warning", "error"])
    )

    tls_cert: Path | None = _setting(None, "The server's certificate chain, PEM.", type=_FILE)
    tls_key: Path | None = _setting(None, "Its private key, PEM.", type=_FILE)
    client_ca: Path | None = _setting(None, "Require client certificates signed by these, PEM.", type=_FILE)
    tokens: Path | None = _setting(None, "Require one of this file's tokens, one a line.", type=_FILE)
    insecure: bool = _setting(False, "Listen beyond loopback without TLS or authentication.", is_flag=True)

    max_streams: int = _setting(2000, "Streams a worker holds, silent ones too.", type=click.IntRange(1))
    max_load: float = _setting(
        0.9,
        "Share of a worker's time that live streams may take before new ones are refused.",
        type=click.FloatRange(0, min_open=True),
    )
    grammar_cache: int = _setting(
        256, "Megabytes of compiled grammars that a worker keeps.", type=click.IntRange(1)
    )
    idle_timeout: Seconds = _setting(300.0, "End a stream after this many seconds unheard.", type=_PERIOD)
    drain_timeout: Seconds = _setting(
        20.0, "Seconds that streams get to finish after SIGTERM.", type=click.FloatRange(0, 86_400)
    )
    keepalive: Seconds = _setting(
        SERVER_KEEPALIVE.period, "Ping a connection that is quiet for this many seconds.", type=_PERIOD
    )
    keepalive_timeout: Seconds = _setting(
        SERVER_KEEPALIVE.timeout, "Drop it if the answer takes this many.", type=_PERIOD
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and math.isnan(value):  # it passes every range
                raise InputError(f"--{name.replace('_', '-')} must be a number")
