"""`thinvoice evaluate`."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from thinvoice.cli.options import FILE, confidence_option, gathered, grammar_options, timeout_options
from thinvoice_server.language.ngram import NGram
from thinvoice_server.model import Model
from thinvoice_server.recognition import warm_up
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.errors import InputError
from thinvoice_shared.request import Grammar, Request, Timeouts
from thinvoice_train.cli.options import PATH, BadItems, model_option, pipes_option, workers_option
from thinvoice_train.corpora import Problem, read_corpus
from thinvoice_train.evaluation import Conditions, decode, encode
from thinvoice_train.evaluation.summary import describe, mistakes, summarise
from thinvoice_train.language.build import read_speakable
from thinvoice_train.noise import FixedNoise, noise_files


def _decibels(text: str) -> float:
    if not -100 <= float(text) <= 100:
        raise ValueError(f"{text} is not a number of decibels from -100 to 100")
    return float(text)


@gathered(
    "conditions",
    click.option(
        "--noise", type=click.Path(exists=True, path_type=Path), help="A recording or a folder to mix in."
    ),
    click.option("--snr", type=_decibels, metavar="DB", help="Of the loudest 300 ms over the noise."),
    click.option("--gain", type=_decibels, default=0.0, metavar="DB", help="Make the audio louder."),
    click.option("--rate", type=click.IntRange(8000, 192000), metavar="HZ", help="Resample the audio first."),
    click.option("--limit", type=click.IntRange(1), metavar="N", help="Only N utterances, evenly spread."),
)
def condition_options(
    noise: Path | None, snr: float | None, gain: float, rate: int | None, limit: int | None
) -> Conditions:
    if noise is not None and snr is not None:
        return Conditions(FixedNoise(tuple(noise_files(noise)), snr), gain, rate, limit)
    if noise is not None or snr is not None:
        raise click.UsageError("give --noise and --snr together")
    return Conditions(None, gain, rate, limit)


@click.command()
@click.argument("data", type=PATH)
@model_option
@grammar_options
@click.option("--lm", type=FILE, help="Take dictation with this ARPA language model.")
@click.option("--profile", metavar="NAME", help="Codec profile.  [default: the model's first]")
@click.option("--keep-silence", is_flag=True, help="Send every frame, speech or not.")
@confidence_option
@timeout_options
@condition_options
@pipes_option
@workers_option
@click.option("--mistakes", "show_mistakes", is_flag=True, help="Also list each wrong utterance.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(
    *,
    data: Path,
    model_name: str,
    grammar: Grammar | None,
    lm: Path | None,
    profile: str | None,
    keep_silence: bool,
    min_confidence: float | None,
    timeouts: Timeouts,
    conditions: Conditions,
    run_pipes: bool,
    workers: int,
    show_mistakes: bool,
    as_json: bool,
) -> None:
    """Measure error rates, bit rate and speed, through the real codec and decoder.

    DATA is a corpus in any layout that `train` reads. A no-match counts as an error. A bad item is named and
    left out, and the exit status is then 1.
    """
    if grammar and lm:
        raise click.UsageError("give a grammar or --lm, not both")
    leave_out = BadItems()
    corpus = read_corpus(data, leave_out, run_pipes=run_pipes)
    if any(each.words is not None for each in corpus):
        for each in corpus:
            if each.words is None and each.slots is None:
                leave_out(Problem(each.id, "has no transcript"))
        corpus = [each for each in corpus if each.words is not None or each.slots is not None]
    model = Model.load(model_name)
    codec = model.codec(profile or model.profiles[0])
    ngram = NGram.from_orders(*read_speakable(model.pronouncer, lm, BadItems())) if lm else None
    language = compile_language(model, grammar, ngram=ngram)
    request = Request(profile=codec.name, min_confidence=min_confidence, timeouts=timeouts)
    warm_up(model, dictation=grammar is None)

    with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
        encoded = encode(
            corpus,
            codec,
            conditions,
            timeouts=timeouts,
            suppress_silence=not keep_silence,
            executor=threads,
            report=leave_out,
        )
        if not encoded:
            raise InputError(f"{data}: no utterance could be used")
        decoded = decode(encoded, model, language, request, executor=threads)

    summary = {"model": model.name, "profile": codec.name, "bad_items": leave_out.count}
    summary |= summarise(encoded, decoded) | ({"mistakes": mistakes(decoded)} if show_mistakes else {})
    click.echo(json.dumps(summary, ensure_ascii=False) if as_json else "\n".join(describe(summary)))
    if leave_out.count:
        raise click.exceptions.Exit(1)
