"""`thinvoice align`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from thinvoice.cli.exits import report
from thinvoice.cli.options import FILE, read_pronunciations
from thinvoice_server.language.text import words
from thinvoice_server.model import Model
from thinvoice_shared import jit
from thinvoice_shared.codec import Profile
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_train.alignment import files
from thinvoice_train.alignment.aligner import MOST_STRAIN, Aligner, Alignment
from thinvoice_train.alignment.features import features
from thinvoice_train.cli.folders import claim
from thinvoice_train.cli.options import PATH, BadItems, model_option, pipes_option, workers_option
from thinvoice_train.corpora import Problem, Report, Utterance, by_recording, read_corpus
from thinvoice_train.corpora.folders import read_pairs, text_beside, words_in
from thinvoice_train.corpora.recordings import AUDIO_SUFFIXES
from thinvoice_train.workers import in_order

strain_option = click.option(
    "--max-strain", type=click.FloatRange(0, 1), default=MOST_STRAIN, show_default=True, metavar="SHARE",
    help="Leave out what fits its transcript worse than this; 1 is no better than chance.",
)  # fmt: skip


@click.command()
@click.argument("data", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder for the results.")
@click.option("--text", metavar="WORDS", help="What the recording says.")
@click.option("--transcript", type=FILE, help="The same, from a file.  [default: its .lab or .txt]")
@model_option
@click.option("--pronunciations", type=FILE, help="In place of the model's, one a line: zoey Z OW IY.")
@strain_option
@pipes_option
@workers_option
def align(
    *, data: Path, out: Path, text: str | None, transcript: Path | None, model_name: str,
    pronunciations: Path | None, max_strain: float, run_pipes: bool, workers: int,
) -> None:  # fmt: skip
    """Write TextGrid and CTM files with the times of words, phones and articulatory features.

    DATA is one recording, a folder of recordings with a .lab or .txt file beside each, or a corpus in any
    layout that `train` reads. A bad item is named and left out, and the exit status is then 1.
    """
    leave_out = BadItems()
    corpus = _read(data, text, transcript, leave_out, run_pipes)
    model = Model.load(model_name)
    if pronunciations:
        model = replace(model, pronouncer=model.pronouncer.with_extra(read_pronunciations(pronunciations)))
    claim(out)
    jit.accelerate()
    task, written = partial(_align_recording, Aligner(model, max_strain), model.codec(model.profiles[0])), 0
    recordings = by_recording(corpus)
    with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
        outcomes = in_order(threads, task, recordings, ahead=2 * workers)
        for aligned, bad in tqdm(outcomes, "Aligning", len(recordings), disable=None, leave=False):
            for utterance, alignment in aligned:
                try:
                    files.write(out, utterance, alignment)
                except InputError as error:
                    bad.append(Problem(utterance.id, str(error)))
                    continue
                written += 1
                for span in alignment.doubts:
                    start, end = utterance.start + span.start, utterance.start + span.end
                    report(f"{utterance.id}: check the transcript from {start:.2f} to {end:.2f} s")
            for problem in bad:
                leave_out(problem)
    click.echo(f"Aligned {written:,} and left out {leave_out.count:,}; see {out}")
    if leave_out.count:
        raise click.exceptions.Exit(1)


def _read(
    data: Path, text: str | None, transcript: Path | None, report: Report, run_pipes: bool
) -> list[Utterance]:
    if text is not None and transcript:
        raise click.UsageError("give --text or --transcript, not both")
    if text is not None or transcript or data.suffix.lower() in AUDIO_SUFFIXES:
        if not data.is_file():
            raise InputError(f"{data}: no such recording")
        said = words_in(transcript or text_beside(data)) if text is None else tuple(words(text))
        if said is None:
            raise click.UsageError(f"give what {data} says, with --text or --transcript")
        corpus = [Utterance(data.stem, data.stem, said, data.absolute())]
    else:
        corpus = read_pairs(data, report) or read_corpus(data, report, run_pipes=run_pipes)
    for utterance in corpus:
        if not utterance.words:
            report(Problem(utterance.id, "has no transcript"))
    return [utterance for utterance in corpus if utterance.words]


def _align_recording(
    aligner: Aligner, profile: Profile, recording: Sequence[Utterance]
) -> tuple[list[tuple[Utterance, Alignment]], list[Problem]]:
    aligned: list[tuple[Utterance, Alignment]] = []
    problems: list[Problem] = []
    for utterance, statics in features(recording, profile, problems.append):
        try:
            aligned.append((utterance, aligner(utterance.words or (), statics)))
        except (InputError, LimitError) as error:
            problems.append(Problem(utterance.id, str(error)))
    return aligned, problems
