"""Options that several commands take, each group gathered into one argument."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from thinvoice.link.security import Security
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.pronunciations import parse_entries
from thinvoice_shared.request import Grammar, Timeouts

if TYPE_CHECKING:
    from thinvoice.audio import RawFormat

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_LARGEST_TEXT = 4_000_000  # bytes; a grammar must fit one message
_LONGEST = 10_000_000  # seconds
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _seconds(text: str) -> float:
    if not 0.01 <= float(text) <= _LONGEST:
        raise ValueError(f"{text} is not a number of seconds from 0.01 to {_LONGEST:,}")
    return float(text)


def seconds_option(flag: str, default: float | None, help: str) -> Decorator:
    return click.option(flag, type=_seconds, metavar="SECONDS", default=default, show_default=True, help=help)


def gathered(argument: str, *options: Decorator) -> Callable[[Callable[..., Any]], Decorator]:
    """Turn a function of some options into a decorator that gives a command the function's result."""

    def define(build: Callable[..., Any]) -> Decorator:
        def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(command)
            def run(**values: Any) -> Any:
                own = {name: values.pop(name) for name in inspect.signature(build).parameters}
                return command(**values, **{argument: build(**own)})

            decorated: Callable[..., Any] = run
            for option in reversed(options):
                decorated = option(decorated)
            return decorated

        return decorate

    return define


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST_TEXT + 1)
    if len(data) > _LARGEST_TEXT:
        raise LimitError(f"{path}: larger than {_LARGEST_TEXT:,} bytes")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error


def read_pronunciations(path: Path) -> dict[str, list[str]]:
    """Lines of a word and its phones, as in CMUdict: `zoey(2) Z OW1 IY0`."""
    pronunciations: dict[str, list[str]] = {}
    for _, word, phones in parse_entries(enumerate(read_text(path).splitlines(), 1), path):
        pronunciations.setdefault(word.lower(), []).append(" ".join(phones))
    return pronunciations


class Inputs(NamedTuple):
    files: tuple[str, ...]
    mic: bool
    device: str | None
    raw: str | None

    def raw_format(self) -> "RawFormat | None":
        from thinvoice.audio import RawFormat  # which brings in NumPy

        return RawFormat.parse(self.raw) if self.raw else None


@gathered(
    "inputs",
    click.argument("files", nargs=-1, metavar="[FILE]..."),
    click.option("--mic", is_flag=True, help="Listen to the microphone until Ctrl-C."),
    click.option("--device", metavar="NAME", help="Which microphone, by number or part of its name."),
    click.option(
        "--raw", metavar="ENCODING:RATE[:CHANNELS]", help="The input has no header, e.g. s16le:16000."
    ),
)
def input_options(files: tuple[str, ...], mic: bool, device: str | None, raw: str | None) -> Inputs:
    if bool(files) == mic:
        raise click.UsageError("give files, or - for standard input, or --mic")
    return Inputs(files, mic, device, raw)


confidence_option = click.option(
    "--min-confidence", type=click.FloatRange(0, 1), metavar="P", help="A no-match below this."
)


@gathered(
    "grammar",
    click.option("--grammar", type=FILE, help="Recognise only the sentences of this JSGF grammar."),
    click.option("--phrases", type=FILE, help="Recognise only the lines of this file."),
    click.option("--pronunciations", type=FILE, help="For the grammar's words, one a line: zoey Z OW IY."),
)
def grammar_options(
    grammar: Path | None, phrases: Path | None, pronunciations: Path | None
) -> Grammar | None:
    if grammar and phrases:
        raise click.UsageError("give --grammar or --phrases, not both")
    path = grammar or phrases
    if path is None:
        if pronunciations:
            raise click.UsageError("--pronunciations needs --grammar or --phrases")
        return None
    extra = read_pronunciations(pronunciations) if pronunciations else {}
    return Grammar(read_text(path), "jsgf" if grammar else "phrases", extra)


@gathered(
    "timeouts",
    seconds_option(
        "--no-input-timeout", Timeouts.no_input, "Silence before any speech that gives a no-match."
    ),
    seconds_option("--complete-timeout", Timeouts.complete, "Silence that ends a complete sentence."),
    seconds_option(
        "--incomplete-timeout", Timeouts.incomplete, "Silence that ends words that more could follow."
    ),
    seconds_option("--maximum-timeout", Timeouts.maximum, "Longest utterance."),
)
def timeout_options(
    no_input_timeout: float | None, complete_timeout: float, incomplete_timeout: float, maximum_timeout: float
) -> Timeouts:
    return Timeouts(no_input_timeout, complete_timeout, incomplete_timeout, maximum_timeout)


@gathered(
    "security",
    click.option(
        "--tls/--insecure", default=None, help="Use TLS, or do not.  [default: TLS except on loopback]"
    ),
    click.option(
        "--ca", type=FILE, envvar="THINVOICE_CA", help="Trust these authorities, not the public ones."
    ),
    click.option("--cert", type=FILE, envvar="THINVOICE_CERT", help="This client's certificate."),
    click.option("--key", type=FILE, envvar="THINVOICE_KEY", help="Its private key."),
    click.option("--token-file", type=FILE, help="Holds the access token; or set THINVOICE_TOKEN."),
)
def security_options(
    tls: bool | None, ca: Path | None, cert: Path | None, key: Path | None, token_file: Path | None
) -> Security:
    token = read_text(token_file) if token_file else os.environ.get("THINVOICE_TOKEN", "")
    return Security(tls, ca, cert, key, token.strip() or None)
