"""`thinvoice transcribe`."""

import click

from thinvoice.cli.destination import Destination, destination_options
from thinvoice.cli.options import (
    Inputs,
    confidence_option,
    grammar_options,
    input_options,
    seconds_option,
    timeout_options,
)
from thinvoice.cli.printers import PRINTERS
from thinvoice.link.policy import LinkPolicy
from thinvoice_shared.request import Grammar, Request, Timeouts


@click.command()
@input_options
@click.option("--realtime", is_flag=True, help="Pace files as if they were live.")
@grammar_options
@click.option("--format", "format_name", type=click.Choice(list(PRINTERS)), default="text", show_default=True,
              help="json is one line for each input, and events one for each result.")  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--interim", is_flag=True, help="Also show the words so far.")
@click.option(
    "--alternatives", type=click.IntRange(1), default=1, metavar="N", help="Return up to N readings."
)
@click.option("--articulation", is_flag=True, help="Add the six articulatory tracks to the JSON.")
@confidence_option
@click.option("--single-utterance", is_flag=True, help="Stop at each input's first final.")
@timeout_options
@click.option(
    "--profile", default=Request.profile, show_default=True, help="Codec profile: standard, low or direct."
)
@click.option("--keep-silence", is_flag=True, help="Send every frame, speech or not.")
@destination_options
@seconds_option("--buffer", LinkPolicy.buffer, "Live speech kept while the link is down.")
@seconds_option("--give-up", LinkPolicy.give_up, "Fail after this long without progress.")
@click.option("--wait", is_flag=True, help="Keep trying even if the server has never answered.")
def transcribe(
    *,
    inputs: Inputs,
    realtime: bool,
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
    destination: Destination,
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
    in_batch = len(inputs.files) > 1
    if in_batch and format_name in ("srt", "vtt"):
        raise click.UsageError("subtitles are written for one input at a time")

    request = Request(
        model=destination.model,
        profile=profile,
        grammar=grammar,
        interim_results=interim,
        single_utterance=single_utterance,
        max_alternatives=alternatives,
        articulation=articulation,
        min_confidence=min_confidence,
        timeouts=timeouts,
    )
    first_contact = give_up if wait else LinkPolicy.first_contact
    policy = LinkPolicy(buffer, give_up, first_contact, reconnect=not destination.is_local)
    # Imported late, so that a server of our own starts meanwhile.
    from thinvoice.cli.batch import Batch
    from thinvoice.client import Client

    with Client(destination.address, destination.security, policy) as client:
        notice = f"waiting for {destination.address}"
        if destination.is_local:
            notice = "starting the recogniser; a first run compiles it"
        batch = Batch(client, request, inputs.raw_format(), realtime, not keep_silence, notice)
        if inputs.mic:
            batch.microphone(inputs.device, PRINTERS[format_name]("microphone", request, in_batch=False))
        for name in inputs.files:
            batch.file(name, PRINTERS[format_name](name, request, in_batch=in_batch))
    if batch.failed:
        raise click.exceptions.Exit(1)
