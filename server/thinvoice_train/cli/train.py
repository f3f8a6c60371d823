"""`thinvoice train`."""

import json
import shlex
import shutil
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from thinvoice.cli.options import FILE
from thinvoice_server.model import DEFAULT_MODEL, Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_shared.errors import InputError
from thinvoice_shared.request import Request
from thinvoice_train.acoustics.trees import Thresholds
from thinvoice_train.cli.folders import CREDITS_FILE, TREES_FILE, claim, copy_companions
from thinvoice_train.cli.options import PATH, BadItems, cache_option, pipes_option, workers_option
from thinvoice_train.cluster import cluster_executor
from thinvoice_train.corpora import Report, Utterance, read_checked
from thinvoice_train.evaluation import decode, encode, score
from thinvoice_train.language.build import NOTICE_FILE
from thinvoice_train.network.targets import NetworkShape
from thinvoice_train.recipes import training
from thinvoice_train.recipes.confidence import calibrated
from thinvoice_train.recipes.language import prepare_language, sayable
from thinvoice_train.recipes.material import gather
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.recipes.run import Run
from thinvoice_train.workers import local_executor


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder for the model.")
@click.option(
    "--units", type=click.Choice(["words", "triphones", "monophones"]), default="words", show_default=True
)
@click.option("--lexicon", type=FILE, help="Pronunciations for phone units.  [default: CMUdict]")
@click.option("--graphemes", is_flag=True, help="Take each letter for a phone, in place of a lexicon.")
@click.option(
    "--text", "texts", type=FILE, multiple=True, help="Sentences for dictation.  [default: the transcripts]"
)
@click.option("--lm", "arpa", type=FILE, help="An ARPA model for dictation; with --text, the two are mixed.")
@click.option(
    "--network", is_flag=True, help="Train the time-delay network: far fewer errors, given hours of speech."
)
@click.option("--epochs", type=click.IntRange(1, 1000), default=NetworkShape.epochs, show_default=True)
@click.option(
    "--noise", type=click.Path(exists=True, path_type=Path), help="Noise recordings.  [default: synthetic]"
)
@click.option("--augment/--no-augment", default=True, help="Also train on noisy, quiet and telephone copies.")
@click.option(
    "--states",
    type=click.IntRange(1, 30_000),
    default=Thresholds.leaves,
    show_default=True,
    help="The most tied states.",
)
@click.option("--components", type=click.IntRange(1, 64), help="The most for a state.")
@click.option(
    "--levels",
    type=click.IntRange(2, 8),
    default=Recipe.levels,
    show_default=True,
    help="M, of the quantiser.",
)
@click.option(
    "--parents",
    "order",
    type=click.IntRange(0, 2),
    default=Recipe.order,
    show_default=True,
    help="r, of BTBN(r).",
)
@click.option(
    "--profile",
    type=click.Choice(["standard", "direct"]),
    default="standard",
    help="`standard` serves `low` too.",
)
@click.option(
    "--dev", multiple=True, type=PATH, metavar="DATA", help="More speech to calibrate confidences on."
)
@cache_option
@click.option("--keep-steps", is_flag=True, help="Leave the finished steps in the cache after success.")
@workers_option
@click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler whose workers see the data and the cache."
)
@pipes_option
def train(
    *, data: tuple[Path, ...], out: Path, dev: tuple[Path, ...], cache: Path, keep_steps: bool,
    workers: int, cluster: str | None, run_pipes: bool, **choices: Any,
) -> None:  # fmt: skip
    """Train a model that is ready to serve.

    Bad items are named and left out. After an interruption, the same command goes on where it stopped.
    """
    recipe = _recipe(**choices)
    claim(out)
    say, leave_out = partial(tqdm.write, file=sys.stderr), BadItems()
    pool = cluster_executor(cluster) if cluster else local_executor(workers)
    with TemporaryDirectory() as scratch, threadpool_limits(1), pool as executor:
        corpora = _read(data, leave_out, run_pipes)
        pronouncer, ngram = prepare_language(recipe, list(chain(*corpora)), Path(scratch), leave_out)
        corpora = [sayable(corpus, pronouncer, leave_out) for corpus in corpora]
        material, given = gather(
            corpora, _read(dev, leave_out, run_pipes), recipe, cache, executor, leave_out
        )
        run = Run.start(material, recipe, pronouncer, cache, executor, say, leave_out)
        trained = training.train(run, material, ngram)
        model = calibrated(trained.model, material, given)
        claim(out)
        if (notice := Path(scratch) / NOTICE_FILE).exists():
            shutil.copyfile(notice, out / NOTICE_FILE)
        if recipe.borrows_network:
            copy_companions(DEFAULT_MODEL, out, (CREDITS_FILE,))
        if trained.trees:
            (out / TREES_FILE).write_text(json.dumps(trained.trees, ensure_ascii=False), encoding="utf-8")
        model.save(out)
        if not keep_steps:
            shutil.rmtree(run.folder)
        if material.held_out:
            _measure(Model.load(out.absolute()), material.held_out, leave_out)
    click.echo(f"Serve it with: thinvoice serve --model {shlex.quote(str(out.absolute()))}")


def _recipe(*, network: bool, epochs: int, states: int, **settings: Any) -> Recipe:
    recipe = Recipe(
        network=NetworkShape(epochs=epochs) if network else None, tying=Thresholds(leaves=states), **settings
    )
    if recipe.units == "words" and (
        network or recipe.lexicon or recipe.graphemes or recipe.texts or recipe.arpa
    ):
        raise click.UsageError("--lexicon, --graphemes, --text, --lm and --network need --units triphones")
    if recipe.units != "words" and recipe.profile == "direct":
        raise click.UsageError("the direct profile is for --units words")
    if recipe.lexicon and recipe.graphemes:
        raise click.UsageError("give --lexicon or --graphemes, not both")
    if network and find_spec("torch") is None:
        raise InputError("--network needs PyTorch; install thinvoice's `network` extra")
    return recipe


def _read(paths: tuple[Path, ...], report: Report, run_pipes: bool) -> list[list[Utterance]]:
    """Each corpus's good utterances. An id that two corpora share is told apart by its corpus's number."""
    corpora: list[list[Utterance]] = []
    taken: set[str] = set()
    for number, path in enumerate(paths, 1):
        utterances = read_checked(path, report, run_pipes=run_pipes)
        if not utterances:
            raise InputError(f"{path}: no utterance can be used")
        corpora.append(
            [replace(each, id=f"{number}:{each.id}") if each.id in taken else each for each in utterances]
        )
        taken.update(each.id for each in corpora[-1])
    return corpora


def _measure(model: Model, held_out: list[Utterance], report: Report) -> None:
    encoded = encode(held_out, model.codec(model.profiles[0]), report=report)
    errors = score(
        decode(encoded, model, compile_language(model), Request(profile=model.profiles[0]))
    ).word_errors
    click.echo(f"Word errors on {len(encoded):,} held-out utterances: {errors}")
