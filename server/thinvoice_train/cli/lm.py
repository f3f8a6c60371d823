"""`thinvoice lm`: an n-gram language model from the user's text, alone or inside a model."""

import tempfile
from pathlib import Path

import click

from thinvoice_shared.errors import InputError

_ARPA_NAMES = (".arpa", ".arpa.gz", ".lm", ".lm.gz")


@click.command()
@click.argument("text", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="The ARPA file to write, gzipped if it ends in .gz; with --model, a new folder.",
)
@click.option(
    "--model",
    metavar="NAME_OR_DIR",
    help="Write a copy of this model that takes dictation by the new n-grams. TEXT may be one ARPA file.",
)
@click.option("--order", default=3, show_default=True, type=click.IntRange(1, 10), help="Words in an n-gram.")
@click.option(
    "--max-ngrams",
    type=click.IntRange(0),
    help="Keep the most useful N n-grams above unigrams. Each takes about 16 bytes to serve.",
)
@click.option("--force", is_flag=True, help="Replace an ARPA file that exists.")
def lm(
    text: tuple[Path, ...], out: Path, model: str | None, order: int, max_ngrams: int | None, force: bool
) -> None:
    """Build a Kneser-Ney language model from text.

    Each TEXT is a UTF-8 file, gzipped or not, with one sentence a line. Case and punctuation do not matter.
    """
    if out.exists():
        if model or out.is_dir() or any(out.samefile(path) for path in text):
            raise InputError(f"{out} exists, and is not to be replaced; choose another --out")
        if not force:
            raise InputError(f"{out} exists; choose another --out, or add --force to replace it")
    if any(map(_is_arpa, text)) and (len(text) > 1 or not model):
        raise InputError("an ARPA file is already a language model; give it alone, with --model")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            draft = Path(scratch, out.name)
            if model:
                summary = _write_model(draft, model, text, order, max_ngrams)
            else:
                summary = _write_arpa(draft, text, order, max_ngrams)
            draft.replace(out)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    click.echo(f"Wrote {out}: {summary}", err=True)


def _is_arpa(path: Path) -> bool:
    return path.name.lower().endswith(_ARPA_NAMES)


def _write_arpa(out: Path, text: tuple[Path, ...], order: int, max_ngrams: int | None) -> str:
    from thinvoice_server.language.arpa import write_arpa
    from thinvoice_server.language.text import read_sentences
    from thinvoice_train.language.kneser_ney import estimate

    words, orders = estimate(read_sentences(text), order, max_ngrams)
    write_arpa(out, words, orders)
    return ", ".join(f"{len(grams.cost):,} {n}-grams" for n, grams in enumerate(orders, 1))


def _write_model(out: Path, name: str, text: tuple[Path, ...], order: int, max_ngrams: int | None) -> str:
    from dataclasses import replace

    from thinvoice_server.language.ngram import NGram
    from thinvoice_server.model import Model
    from thinvoice_train.cli.folders import copy_companions
    from thinvoice_train.cli.options import BadItems
    from thinvoice_train.language.build import estimate_speakable, read_speakable, with_vocabulary

    model = Model.load(name)
    if _is_arpa(text[0]):
        listed = read_speakable(model.pronouncer, text[0], BadItems())
    else:
        listed = estimate_speakable(model.pronouncer, text, order, max_ngrams, BadItems())
    ngram = NGram.from_orders(*listed)
    replace(model, pronouncer=with_vocabulary(model.pronouncer, ngram), ngram=ngram).save(out)
    copy_companions(name, out)
    return f"a model of {len(ngram.spoken):,} words; give it to `thinvoice serve` or `transcribe` as --model"
