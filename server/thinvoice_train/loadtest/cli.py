"""`thinvoice loadtest`."""

import json
from contextlib import ExitStack
from pathlib import Path

import click
from tqdm import tqdm

from thinvoice.cli.options import (
    FILE,
    grammar_options,
    seconds_option,
    security_options,
    timeout_options,
)
from thinvoice.client import Client
from thinvoice.link.security import Security
from thinvoice_server.model import DEFAULT_MODEL, Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.service.supervisor import allow_many_connections
from thinvoice_shared import jit
from thinvoice_shared.errors import ModelError
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_train.loadtest import report
from thinvoice_train.loadtest.clips import bundled_examples, prepare_clip
from thinvoice_train.loadtest.target import Target, own_server
from thinvoice_train.loadtest.trial import RAMP, Trial, find_capacity, run_trial


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[AUDIO]...")
@click.option("--streams", type=click.IntRange(1, 100_000), multiple=True, default=[50], show_default=True,
              help="Live streams at once; repeat it for several trials.")  # fmt: skip
@click.option("--capacity", is_flag=True, help="Search from --streams for the most that the server bears.")
@seconds_option("--p99", 0.2, "Latency, from last packet to final, that is bearable.")
@seconds_option("--seconds", 15.0, "Time measured in each trial.")
@click.option("--ramp", type=click.IntRange(0, 3600), default=RAMP, show_default=True, metavar="SECONDS",
              help="Time before that, in which streams start. 0 is one wave.")  # fmt: skip
@click.option(
    "--model", default=DEFAULT_MODEL, metavar="NAME_OR_DIR", help="With --server, a copy of its model."
)
@grammar_options
@timeout_options
@click.option("--profile", default=Request.profile, show_default=True, help="Codec profile.")
@click.option("--interim", is_flag=True, help="Ask for partial results too.")
@click.option("--server", metavar="HOST:PORT", help="[default: start one on loopback]")
@click.option("--metrics", metavar="HOST:PORT", help="That server's metrics, for its CPU and memory.")
@click.option("--workers", type=click.IntRange(1, 1024), default=1, help="For a server that is started here.")
@security_options
@click.option("--plot", type=click.Path(dir_okay=False, writable=True, path_type=Path),
              help="Draw latency and CPU against streams, as .png, .svg or .pdf.")  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the table.")
def loadtest(
    *,
    files: tuple[Path, ...],
    streams: tuple[int, ...],
    capacity: bool,
    p99: float,
    seconds: float,
    ramp: float,
    model: str,
    grammar: Grammar | None,
    timeouts: Timeouts,
    profile: str,
    interim: bool,
    server: str | None,
    metrics: str | None,
    workers: int,
    security: Security,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Load a server with live streams of AUDIO, or of the bundled synthetic examples.

    Every final is compared with a solo decode. The exit status is 1 if one differs or a stream fails; a
    refusal is not a failure.
    """
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise click.UsageError("--plot takes a .png, .svg or .pdf file in a folder that exists")
    if metrics and not server:
        raise click.UsageError("--metrics goes with --server")
    jit.accelerate()
    allow_many_connections()
    reference = Model.load(model)
    request = Request(reference.name, profile, grammar, interim_results=interim, timeouts=timeouts)
    language = compile_language(reference, grammar)
    paths = tqdm(files or bundled_examples(), "encoding", unit="file", leave=False, disable=None)
    clips = [prepare_clip(path, reference, language, request) for path in paths]

    trials: list[Trial] = []
    with ExitStack() as stack:
        target = (
            Target(server, metrics, security) if server else stack.enter_context(own_server(model, workers))
        )
        _check(target, reference)

        def bears(count: int) -> bool:
            trials.append(trial := run_trial(target, request, clips, count, seconds, ramp))
            click.echo(report.row(trial), err=as_json)
            for warning in report.warnings(trial):
                click.echo(f"thinvoice: {warning}", err=True)
            return trial.bearable(p99)

        click.echo(report.HEADING, err=as_json)
        most = find_capacity(bears, streams[0]) if capacity else None
        for count in () if capacity else streams:
            bears(count)

    lower_bound = capacity and any(trial.generator_bound and not trial.bearable(p99) for trial in trials)
    if as_json:
        found = {"capacity": most, "capacity_is_lower_bound": lower_bound} if capacity else {}
        click.echo(json.dumps({"trials": [report.as_json(trial) for trial in trials], **found}))
    elif capacity:
        click.echo(f"capacity: {'at least ' * lower_bound}{most} streams at p99 {p99 * 1000:g} ms")
    if plot:
        report.plot(trials, p99, plot)
    if any(trial.failed for trial in trials):
        raise SystemExit(1)


def _check(target: Target, reference: Model) -> None:
    """Fail now if the server cannot be reached, or would not agree with the solo decode."""
    target.metrics()
    with Client(target.address, target.security) as client:
        offered = client.models()
    if not any((model.name, model.id) == (reference.name, reference.id) for model in offered):
        names = ", ".join(f"{model.name} ({model.id})" for model in offered)
        raise ModelError(
            f"the server has {names}, not {reference.name} ({reference.id}): give --model a copy of its model"
        )
