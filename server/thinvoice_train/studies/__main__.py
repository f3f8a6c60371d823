"""python -m thinvoice_train.studies"""

from pathlib import Path

import click
from matplotlib import rc_context
from threadpoolctl import threadpool_limits

from thinvoice.cli.exits import exit_code, report
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_train.cli.options import PATH, cache_option, workers_option
from thinvoice_train.studies import articulation, btbn, tying
from thinvoice_train.studies.laboratory import Laboratory
from thinvoice_train.workers import local_executor

STUDIES = {"btbn": btbn.study, "tying": tying.study, "articulation": articulation.study}


@click.command()
@click.argument("name", type=click.Choice(list(STUDIES)))
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=PATH, required=True, help="For NAME.md and NAME.svg, which are replaced.")
@click.option("--test", is_flag=True, help="Report on the test sets and noises, not on the dev ones.")
@click.option("--toy", is_flag=True, help="A few minutes of speech: shows only that everything runs.")
@cache_option
@workers_option
def main(*, name: str, corpora: Path, out: Path, test: bool, toy: bool, cache: Path, workers: int) -> None:
    """Repeat one paper's comparison on the Kaldi data folders in CORPORA, which docs/results.md lists.

    After an interruption, the same command goes on where it stopped.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        with threadpool_limits(1), local_executor(workers) as executor:
            findings = STUDIES[name](Laboratory(corpora, cache.absolute(), executor, test=test, toy=toy))
        (out / f"{name}.md").write_text(findings.tables, encoding="utf-8")
        with rc_context({"svg.hashsalt": name}):  # the same figures give the same file
            findings.figure.savefig(out / f"{name}.svg", metadata={"Date": None})
    except (ThinvoiceError, OSError) as error:
        report(error)
        raise click.exceptions.Exit(exit_code(error)) from error
    click.echo(findings.tables)


if __name__ == "__main__":
    main()
