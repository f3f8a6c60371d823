"""`thinvoice transcribe`."""

import contextlib
import os
from dataclasses import replace

import click

from thinvoice.cli.options import grammar_options, seconds_option, security_options, timeout_options
from thinvoice.cli.printers import PRINTERS
from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security
from thinvoice.local_server import LocalServer
from thinvoice_shared.request import Grammar, Request, Timeouts


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--mic", is_flag=True, help="Listen to the microphone until Ctrl-C.")
@click.option("--device", metavar="NAME", help="Which microphone, by number or part of its name.")
@click.option("--raw", metavar="ENCODING:RATE[:CHANNELS]", help="The input has no header, e.g. s16le:16000.")
@click.option("--realtime", is_flag=True, help="Pace files as if they were live.")
@click.option(
    "--model", metavar="NAME_OR_DIR", default="", help="A bundled model or a folder; with --server, a name."
)
@grammar_options
@click.option("--format", "format_name", type=click.Choice(list(PRINTERS)), default="text", show_default=True,
              help="json is one line for each input, and events one for each result.")  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--interim", is_flag=True, help="Also show the words so far.")
@click.option(
    "--alternatives", type=click.IntRange(1), default=1, metavar="N", help="Return up to N readings."
)
@click.option("--articulation", is_flag=True, help="Add the six articulatory tracks to the JSON.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="A no-match below this, with a grammar.",
)
@click.option("--single-utterance", is_flag=True, help="Stop at each input's first final.")
@timeout_options
@click.option(
    "--profile", default=Request.profile, show_default=True, help="Codec profile: standard, low or direct."
)
@click.option("--keep-silence", is_flag=True, help="Send every frame, speech or not.")
@click.option(
    "--server", metavar="HOST:PORT", envvar="THINVOICE_SERVER", help="[default: start one on loopback]"
)
@security_options
@seconds_option("--buffer", LinkPolicy.buffer, "Live speech kept while the link is down.")
@seconds_option("--give-up", LinkPolicy.give_up, "Fail after this long without progress.")
@click.option("--wait", is_flag=True, help="Keep trying even if the server has never answered.")
def transcribe(
    *,
    files: tuple[str, ...],
    mic: bool,
    device: str | None,
    raw: str | None,
    realtime: bool,
    model: str,
    grammar: Grammar | None,
    format_name: str,
    as_json: bool,
    interim: bool,
    alternatives: int,
    articulation: bool,
    min_confidence: float | None,
    single_utterance: bool,
    timeouts: Timeouts,
    profile: str,
    keep_silence: bool,
    server: str | None,
    security: Security,
    buffer: float,
    give_up: float,
    wait: bool,
) -> None:
    """Recognise speech in files, standard input (-) or the microphone.

    A FILE is audio, or packets from `thinvoice encode`. A bad one is reported, the others go on, and the exit
    status is 1. A no-match or an input without speech is not an error.
    """
    if as_json and format_name not in ("text", "json"):
        raise click.UsageError("give --json or --format, not both")
    if as_json or (articulation and format_name == "text"):
        format_name = "json"
    if bool(files) == mic:
        raise click.UsageError("give files, or - for standard input, or --mic")
    if len(files) > 1 and format_name in ("srt", "vtt"):
        raise click.UsageError("subtitles are written for one input at a time")

    request = Request(
        model=model if server else "",
        profile=profile,
        grammar=grammar,
        interim_results=interim,
        single_utterance=single_utterance,
        max_alternatives=alternatives,
        articulation=articulation,
        min_confidence=min_confidence,
        timeouts=timeouts,
    )
    policy = LinkPolicy(buffer, give_up, first_contact=give_up if wait else LinkPolicy.first_contact)

    with contextlib.ExitStack() as stack:
        os.environ.setdefault(
            "OPENBLAS_NUM_THREADS", "1"
        )  # its idle threads spin for longer than our products take
        local = None if server else stack.enter_context(LocalServer(model))
        # Imported late, so that the local server starts meanwhile.
        from thinvoice.audio import RawFormat
        from thinvoice.cli.batch import Batch
        from thinvoice.client import Client

        if local:
            server, security, policy = local.address, Security(), replace(policy, reconnect=False)
        assert server
        client = stack.enter_context(Client(server, security, policy))
        notice = "starting the recogniser; a first run compiles it" if local else f"waiting for {server}"
        batch = Batch(
            client, request, RawFormat.parse(raw) if raw else None, realtime, not keep_silence, notice
        )
        if mic:
            batch.microphone(device, PRINTERS[format_name]("microphone", request, in_batch=False))
        for name in files:
            batch.file(name, PRINTERS[format_name](name, request, in_batch=len(files) > 1))
    if batch.failed:
        raise click.exceptions.Exit(1)
