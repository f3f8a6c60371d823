"""Trains variants of a recipe and compares their errors. It resumes where it stopped.

python -m tests.bench.recipes codec [--test]   # word models: what the codec costs, and which front end is best
python -m tests.bench.recipes tying            # monophones against tied triphones

Each utterance is decoded whole from its features, so that unquantised ones can take part.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import jiwer
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from tests.corpora import data_path
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.search.decoder import decode
from thinvoice_shared.request import Grammar
from thinvoice_train.corpora import read_corpus, refuse
from thinvoice_train.extraction import extract
from thinvoice_train.recipes import training
from thinvoice_train.recipes.language import prepare_language
from thinvoice_train.recipes.material import extractions, gather
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.workers import local_executor


def codec(corpora):
    recipe = Recipe(noise=corpora / "noise/train")
    variants = {
        "standard": recipe,
        "unquantised": replace(recipe, profile=None),
        "unquantised, ETSI's advanced front end": replace(recipe, profile=None, front_end="advanced"),
    }
    grammar = Grammar((corpora / "commands-test/commands.jsgf").read_text())
    return ["an4-train", "commands-train"], variants, "commands", grammar


def tying(corpora):
    recipe = Recipe("triphones", augment=False, texts=(corpora / "read-text.txt.gz",))
    variants = {"monophones": replace(recipe, units="monophones", components=32), "tied triphones": recipe}
    return ["an4-train", "commands-train", "read-train"], variants, "read", None


def word_errors(model, grammar, shards):
    language, said, heard = compile_language(model, grammar), [], []
    for shard in shards:
        for utterance, statics in zip(shard.utterances, shard.load(), strict=True):
            best = next(decode(model, language, statics).hypotheses(), None)
            said.append(" ".join(utterance.words))
            heard.append(" ".join(word.word for word in best.words) if best else "")
    return 100 * jiwer.wer(said, heard)


@click.command(help=__doc__)
@click.argument("comparison", type=click.Choice(["codec", "tying"]))
@click.option("--test", is_flag=True, help="Report on the test set, not the dev set.")
@click.option("--cache", type=click.Path(path_type=Path), default=user_cache_path("thinvoice"))
def main(comparison, test, cache):
    corpora = data_path("corpora")
    names, variants, task, grammar = {"codec": codec, "tying": tying}[comparison](corpora)
    data = [read_corpus(corpora / name) for name in names]
    measured = read_corpus(corpora / f"{task}-{'test' if test else 'dev'}")
    with threadpool_limits(1), local_executor() as executor, TemporaryDirectory() as scratch:
        for name, recipe in variants.items():
            pronouncer, ngram = prepare_language(
                recipe, [each for corpus in data for each in corpus], Path(scratch)
            )
            material = gather(data, recipe, cache, executor, refuse)
            run = training.start_run(material, recipe, pronouncer, cache, executor, say, lambda problem: None)
            model = training.train(run, material, ngram).model
            (shards,) = extract(measured, extractions(recipe, [])[:1], cache, executor)
            components = model.emissions.first_component[-1]
            print(
                f"{word_errors(model, grammar, shards):5.1f}% word errors, {components:6,} components: {name}",
                flush=True,
            )


def say(line):
    print(line, file=sys.stderr)


if __name__ == "__main__":
    main()
