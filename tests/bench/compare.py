"""thinvoice beside PocketSphinx, on the same audio in the same run: errors, bit rate and CPU.

    python -m tests.bench.compare [--test] [--toy] [ROW]...

thinvoice runs through a real `thinvoice serve` with one worker, and its CPU is that of the server's
processes, gRPC included. Both systems get whole utterances as fast as they take them, after loading their
models and grammars; `thinvoice loadtest` measures live streams. A no-match counts as an error.
"""

import json
import logging
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

import click
import psutil
from threadpoolctl import threadpool_limits

from tests.bench.peers import CODEC2_MODES, RATE, run_pocketsphinx, run_whisper
from tests.bench.plot import plot
from tests.bench.rows import LANGUAGES, ROWS
from tests.server.service.running import serving
from thinvoice import Client, Encoder, Grammar, Request
from thinvoice_server.language.ngram import NGram
from thinvoice_server.model import DEFAULT_MODEL, Model
from thinvoice_shared import jit
from thinvoice_train.evaluation import Decoded, encode, payload_rate, score
from thinvoice_train.evaluation.decoding import STREAMS_AT_ONCE
from thinvoice_train.evaluation.summary import RATES

SYSTEMS = {
    "standard": "thinvoice",
    "low": "thinvoice, `low`",
    "pocketsphinx": "PocketSphinx, full audio",
    "codec2-1200": "behind Codec 2, 1,200",
    "codec2-700": "behind Codec 2, 700",
    "whisper": "Whisper-tiny, full audio",
    "whisper-1200": "behind Codec 2, 1,200",
    "whisper-700": "behind Codec 2, 700",
}
ON_EVERY_ROW = ("standard", "pocketsphinx")
RATE_CELL = "{percent:.1f} ({low:.1f}–{high:.1f})"


@contextmanager
def server_for(model_name, source):
    """A request cannot carry an n-gram model, so for one we serve a copy of the model that holds it."""
    with tempfile.TemporaryDirectory() as folder:
        if source and source.suffix != ".jsgf":
            replace(Model.load(model_name), ngram=NGram.read_arpa(source)).save(Path(folder))
            model_name = folder
        with serving("--model", model_name, "--workers", 1) as server:
            yield server


def server_cpu(server):
    supervisor = psutil.Process(server.process.pid)
    return sum(sum(each.cpu_times()[:2]) for each in [supervisor, *supervisor.children(recursive=True)])


def run_thinvoice(encoded, model_name, profile, source):
    grammar = Grammar(source.read_text(encoding="utf-8-sig")) if source and source.suffix == ".jsgf" else None
    request = Request(profile=profile, grammar=grammar)
    with server_for(model_name, source) as server, Client(server.address) as client:

        def send(each):
            with client.stream(request) as stream:
                stream.feed_packets(each.packets, wait=True)
                stream.finish()
                return Decoded.of(each.utterance, stream)

        send(encoded[0])  # compiles the grammar
        began = server_cpu(server)
        with ThreadPoolExecutor(STREAMS_AT_ONCE) as threads:
            decoded = list(threads.map(send, encoded))
        cpu = server_cpu(server) - began
    return [replace(each, cpu=cpu / len(decoded)) for each in decoded]


def numpy_client_cpu(audio, profile, most_seconds=60):
    """The encoder without Numba, fed a tenth of a second at a time as a microphone would."""
    jit.accelerate(False)
    began, seconds = time.thread_time(), 0
    for _, samples, rate in audio:
        encoder = Encoder(rate, profile)
        for start in range(0, len(samples), rate // 10):
            encoder.feed(samples[start : start + rate // 10])
        encoder.finish()
        if (seconds := seconds + len(samples) / rate) >= most_seconds:
            break
    return (time.thread_time() - began) / seconds


def measure(row, systems, model_name, corpora, test, limit):
    """One record for each system."""
    model = Model.load(model_name)
    utterances, conditions = row.material(corpora, test, limit)
    audio = list(conditions.load(conditions.select(utterances)))
    seconds = sum(len(samples) / rate for _, samples, rate in audio)
    source = corpora / LANGUAGES[row.language] if row.language in LANGUAGES else None
    for system in systems:
        if system in ("standard", "low"):
            encoded = encode(utterances, model.codec(system), conditions)
            decoded = run_thinvoice(encoded, model_name, system, source)
            facts = {
                "family": "thinvoice",
                "bit_rate": payload_rate(encoded),
                "client_cpu_numba": sum(each.cpu for each in encoded) / seconds,
                "client_cpu_numpy": numpy_client_cpu(audio, system),
            }
        else:
            codec2 = next((rate for rate in CODEC2_MODES if system.endswith(f"-{rate}")), None)
            if system.startswith("whisper"):
                family, decoded = "Whisper-tiny", run_whisper(audio, codec2)
            else:
                family, decoded = (
                    "PocketSphinx",
                    run_pocketsphinx(audio, row.language, source, model.pronouncer, codec2),
                )
            facts = {"family": family, "bit_rate": codec2 or 16 * RATE}
        rate = getattr(score(decoded), row.measure)
        cpu = sum(each.cpu for each in decoded) / seconds
        click.echo(f"{row.name}, {system}: {rate}, CPU {cpu:.4f}", err=True)
        yield {"row": row.name, "system": system, "test": test, **asdict(rate), "cpu": cpu, **facts}


def tables(measurements):
    """Markdown: errors in percent with 95% intervals, then bit rates and CPU seconds a second of audio."""
    by_cell = {(each["row"], each["system"]): each for each in measurements}
    systems = [system for system in SYSTEMS if any(each["system"] == system for each in measurements)]
    errors = [["Task", "Measure, %", "Out of", *(SYSTEMS[system] for system in systems)]]
    speed = [
        ["Task", "bit/s", "`low`", "Server CPU", "PocketSphinx", "Ratio", "Client, NumPy", "Client, Numba"]
    ]

    def show(cell, template):
        return template.format_map(cell) if cell else "–"

    for row in ROWS:
        cells = [by_cell.get((row.name, system)) for system in systems]
        if not any(cells):
            continue
        total = show(next(filter(None, cells)), "{total:,}")
        errors.append([row.name, RATES[row.measure], total, *(show(cell, RATE_CELL) for cell in cells)])
        ours, low, theirs = (
            by_cell.get((row.name, system)) for system in ("standard", "low", "pocketsphinx")
        )
        speed.append(
            [
                row.name,
                *(show(cell, "{bit_rate:,.0f}") for cell in (ours, low)),
                *(show(cell, "{cpu:.4f}") for cell in (ours, theirs)),
                f"{ours['cpu'] / theirs['cpu']:.3f}" if ours and theirs else "–",
                show(ours, "{client_cpu_numpy:.4f}"),
                show(ours, "{client_cpu_numba:.5f}"),
            ]
        )
    return "\n\n".join(
        "\n".join(f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *body])
        for head, *body in (errors, speed)
    )


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([row.name for row in ROWS]))
@click.option("--test", is_flag=True, help="Report on the test sets and noises, not on the dev ones.")
@click.option("--limit", type=click.IntRange(1), help="Utterances a row, evenly spread.")
@click.option("--toy", is_flag=True, help="Two utterances a row: shows only that everything runs.")
@click.option("--system", "systems", multiple=True, default=list(SYSTEMS), type=click.Choice(list(SYSTEMS)))
@click.option("--model", default=DEFAULT_MODEL)
@click.option(
    "--data", envvar="THINVOICE_DATA", show_envvar=True, required=True, type=Path, help="Holds corpora/."
)
@click.option("--json", "json_path", type=Path, help="Save the measurements here.")
@click.option("--plot", "plot_path", type=Path, help="Draw errors against bit rate here.")
def main(names, test, limit, toy, systems, model, data, json_path, plot_path):
    if not shutil.which("c2enc"):
        click.echo("Leaving out Codec 2: `apt install codec2` provides it", err=True)
        systems = [system for system in systems if "-" not in system]
    if not find_spec("transformers"):
        click.echo("Leaving out Whisper: it needs `transformers` and PyTorch", err=True)
        systems = [system for system in systems if not system.startswith("whisper")]
    logging.getLogger("thinvoice").setLevel(logging.ERROR)  # uploads fill the server, and retry
    measurements = []
    with threadpool_limits(1):
        for row in ROWS:
            chosen = [system for system in systems if row.across_bit_rates or system in ON_EVERY_ROW]
            chosen = [
                system for system in chosen if row.language == "dictation" or not system.startswith("whisper")
            ]
            if chosen and (not names or row.name in names):
                measurements += measure(row, chosen, model, data / "corpora", test, 2 if toy else limit)
                if json_path:
                    json_path.write_text(json.dumps(measurements, indent=1))
    click.echo(f"{'Test' if test else 'Dev'} sets, model {model}.\n\n{tables(measurements)}")
    if plot_path:
        plot(measurements, plot_path)


if __name__ == "__main__":
    main()
