"""python -m thinvoice_train.articulation.study"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from thinvoice.cli.exits import exit_code, report
from thinvoice_server.model import DEFAULT_MODEL, Model
from thinvoice_shared.errors import ModelError, ThinvoiceError
from thinvoice_train import checkpoints, phonetics
from thinvoice_train.articulation.study.material import references, training_speech
from thinvoice_train.articulation.study.systems import Workshop
from thinvoice_train.articulation.study.tables import Trial

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
PLOT_FILE = "edges.svg"


@click.command()
@click.argument("train", type=FOLDER)
@click.argument("dev", type=FOLDER)
@click.option("--test", type=FOLDER, help="Give the frame and phone tables for this corpus, not for DEV.")
@click.option("--model", "name", metavar="NAME_OR_DIR", default=DEFAULT_MODEL, show_default=True)
@click.option("--hours", type=click.FloatRange(0.01, 100), default=2.0, show_default=True, help="Of TRAIN.")
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, help="For the plot and finished steps."
)
@click.option("--cache", type=click.Path(path_type=Path), help="For features.  [default: in --out]")
def study(
    train: Path, dev: Path, test: Path | None, name: str, hours: float, out: Path, cache: Path | None
) -> None:
    """Compare articulatory networks, trained on the model's forced alignments of TRAIN.

    DEV, on which all choices are made, and --test hold timed ARPAbet phones in phones.ctm. A stopped run goes
    on where it was; after changing a corpus, give a new --out.
    """
    try:
        with threadpool_limits(1):
            _compare(Model.load(name), train, dev, test, hours, out, cache or out / "features")
    except (ThinvoiceError, OSError) as error:
        report(error)
        raise click.exceptions.Exit(exit_code(error)) from error


def _compare(
    model: Model, train: Path, dev: Path, test: Path | None, hours: float, out: Path, cache: Path
) -> None:
    if not phonetics.is_arpabet(model.hmms.units) or "standard" not in model.profiles:
        raise ModelError(f"the model {model.name!r} must be one of ARPAbet phones, for the standard profile")
    folder = _folder(out, model.id, train.resolve(), hours)

    def referenced(corpus: Path) -> tuple[list, Path]:
        own = _folder(folder, corpus.resolve())
        return checkpoints.once(own / "references.step", lambda: references(model, corpus, cache)), own

    tuning, testing = referenced(dev), referenced(test or dev)
    speech = checkpoints.once(folder / "speech.step", lambda: training_speech(model, train, hours, cache))
    workshop = Workshop(model, speech, folder)
    tuned, tested = Trial(workshop, *tuning), Trial(workshop, *testing)
    _show(f"Frames right on {(test or dev).name}, %; CPU for a second of audio", tested.frame_table())
    _show(f"Phones on {(test or dev).name}, %", tested.phone_table(tuned))
    _show(f"Frames right on {dev.name} as edges are added, %", tuned.edge_table())
    tuned.edge_plot().savefig(out / PLOT_FILE, metadata={"Date": None})
    click.echo(f"Wrote {out / PLOT_FILE}", err=True)


def _folder(parent: Path, *inputs: object) -> Path:
    """Steps that come from other inputs are kept apart."""
    folder = parent / hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _show(title: str, lines: Iterable[str]) -> None:
    click.echo(f"## {title}\n")
    for line in lines:
        click.echo(line)
    click.echo()


if __name__ == "__main__":
    study()
