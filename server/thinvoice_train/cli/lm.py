"""`thinvoice lm`: an n-gram language model from the user's text."""

import tempfile
from pathlib import Path

import click

from thinvoice_shared.errors import InputError


@click.command()
@click.argument("text", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The ARPA file to write; gzipped if it ends in .gz.",
)
@click.option("--order", default=3, show_default=True, type=click.IntRange(1, 10), help="Words in an n-gram.")
@click.option(
    "--max-ngrams",
    type=click.IntRange(0),
    help="Keep the most useful N n-grams above unigrams. Each takes about 16 bytes to serve.",
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def lm(text: tuple[Path, ...], out: Path, order: int, max_ngrams: int | None, force: bool) -> None:
    """Build a Kneser-Ney language model from text.

    Each TEXT is a UTF-8 file, gzipped or not, with one sentence a line. Case and punctuation do not matter.
    """
    from thinvoice_server.language.arpa import write_arpa
    from thinvoice_server.language.text import read_sentences
    from thinvoice_train.language.kneser_ney import estimate

    if out.exists() and any(out.samefile(path) for path in text):
        raise InputError(f"{out} is one of the texts; choose another --out")
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another --out, or add --force to replace it")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            words, orders = estimate(read_sentences(text), order, max_ngrams)
            write_arpa(Path(scratch, out.name), words, orders)
            Path(scratch, out.name).replace(out)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    sizes = ", ".join(f"{len(grams.cost):,} {n}-grams" for n, grams in enumerate(orders, 1))
    click.echo(f"Wrote {out}: {sizes}", err=True)
