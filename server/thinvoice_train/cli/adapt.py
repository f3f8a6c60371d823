"""`thinvoice adapt`."""

import shlex
from pathlib import Path

import click
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from thinvoice_server.model import Model
from thinvoice_shared import jit
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import to_seconds
from thinvoice_train.adaptation.tuning import Adaptation
from thinvoice_train.alignment.aligner import Aligner
from thinvoice_train.alignment.features import features
from thinvoice_train.cli.align import strain_option
from thinvoice_train.cli.folders import claim, copy_companions
from thinvoice_train.cli.options import PATH, BadItems, model_option, pipes_option
from thinvoice_train.corpora import Problem, by_recording, read_checked


@click.command()
@click.argument("data", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="A new or empty folder for the model.")
@model_option
@strain_option
@pipes_option
def adapt(*, data: tuple[Path, ...], out: Path, model_name: str, max_strain: float, run_pipes: bool) -> None:
    """Fit a copy of a model to a speaker or a room.

    DATA is a minute or more of transcribed speech, in any layout that `train` reads. Bad items are named and
    left out.
    """
    model = Model.load(model_name)
    adaptation = Adaptation(model)
    claim(out)
    leave_out = BadItems()
    utterances = [each for path in data for each in read_checked(path, leave_out, run_pipes=run_pipes)]
    jit.accelerate()
    aligner, lengths = Aligner(model, max_strain), []
    with threadpool_limits(1):
        for recording in tqdm(by_recording(utterances), "Aligning", disable=None, leave=False):
            for utterance, statics in features(recording, model.codec(model.profiles[0]), leave_out):
                try:
                    aligner(utterance.words or (), statics)  # a wrong transcript would teach wrong sounds
                    adaptation.hear(utterance.words or (), statics)
                    lengths.append(len(statics))
                except (InputError, LimitError) as error:
                    leave_out(Problem(utterance.id, str(error)))
        if not lengths:
            raise InputError("no utterance is left to adapt to")
        adapted = adaptation.adapted()
    claim(out)
    copy_companions(model_name, out)
    adapted.save(out)
    click.echo(f"Adapted to {to_seconds(sum(lengths)):,.0f} s of speech in {len(lengths):,} utterances.")
    click.echo(f"Serve it with: thinvoice serve --model {shlex.quote(str(out.absolute()))}")
