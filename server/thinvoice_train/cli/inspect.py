"""`thinvoice inspect`: what a model or a recording holds."""

import json
from graphlib import CycleError
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thinvoice.cli.options import grammar_options, read_text
from thinvoice_server.model import DEFAULT_MODEL, Model, bundled_names, folder_of
from thinvoice_shared.errors import InputError, ModelError
from thinvoice_shared.frames import Seconds, to_frames
from thinvoice_shared.request import Grammar
from thinvoice_train.inspection.summary import summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONGEST_FIGURE: Seconds = 20
_FORMATS = (".png", ".svg", ".pdf")


def _start(text: str) -> Seconds:
    if not 0 <= float(text) < 1e7:
        raise ValueError(f"{text} is not a number of seconds into a recording")
    return float(text)


@click.command()
@click.argument("target", metavar="[RECORDING | MODEL]", required=False)
@click.option("--model", "model_name", metavar="NAME_OR_DIR", help=f"[default: {DEFAULT_MODEL}]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The figure: PNG, SVG or PDF.")
@click.option("--force", is_flag=True, help="Replace a figure that exists.")
@grammar_options
@click.option("--profile", metavar="NAME", help="Codec profile.  [default: the model's first]")
@click.option(
    "--start", type=_start, metavar="SECONDS", help=f"Draw {LONGEST_FIGURE} s of a recording from here."
)
@click.option("--tree", metavar="'PHONE N'", help="Draw the tree that ties this phone's state 0, 1 or 2.")
@click.option(
    "--component", type=click.IntRange(0), metavar="N", help="Draw this component's Bayesian network."
)
@click.option("--dbn", is_flag=True, help="Draw the articulatory network.")
def inspect(
    *, target: str | None, model_name: str | None, out: Path | None, force: bool, grammar: Grammar | None,
    profile: str | None, start: Seconds | None, tree: str | None, component: int | None, dbn: bool,
) -> None:  # fmt: skip
    """Show what a model or a recording holds.

    A RECORDING, of audio or of packets, is drawn with its features, words and six articulatory tracks.
    A MODEL is summarised, or one of its graphs is drawn. Without --out, figures go to the working folder.
    """
    drawings = (tree is not None) + (component is not None) + dbn
    if target is not None and not _is_model(target):
        if drawings:
            raise click.UsageError("--tree, --component and --dbn are for a model, not for a recording")
        out = _claim(out or Path(f"{Path(target).stem}.png"), force)
        _save(
            _recording(Path(target), Model.load(model_name or DEFAULT_MODEL), grammar, profile, start or 0),
            out,
        )
        return
    if grammar or profile or start is not None or (target and model_name):
        raise click.UsageError("give a recording with a grammar, --profile or --start, and only one model")
    if drawings > 1 or (out and not drawings):
        raise click.UsageError("give one of --tree, --component and --dbn, or a recording, to draw")
    name = target or model_name or DEFAULT_MODEL
    model = Model.load(name)
    if not drawings:
        for label, text in summarise(model):
            click.echo(f"{label:<14}{text}")
        return
    out = _claim(out or Path("dbn.png" if dbn else "component.png" if tree is None else "tree.png"), force)
    try:
        if tree is not None:
            figure = _tree(folder_of(name), tree)
        else:
            figure = _dbn(model) if component is None else _component(model, component)
    except CycleError as error:
        raise ModelError(f"the model {model.name!r} is damaged: that graph has a cycle") from error
    _save(figure, out)


def _is_model(target: str) -> bool:
    return Path(target).is_dir() or (target in bundled_names() and not Path(target).exists())


def _recording(
    path: Path, model: Model, grammar: Grammar | None, profile: str | None, start: Seconds
) -> "Figure":
    from thinvoice_train.inspection.recording import Excerpt  # which brings in Matplotlib and the search

    excerpt = Excerpt.of(path, to_frames(start), to_frames(start + LONGEST_FIGURE), model, grammar, profile)
    for line in excerpt.describe():
        click.echo(line)
    if excerpt.is_cut_short:
        click.echo(f"The recording goes on; for more, add --start {excerpt.span.end:g}", err=True)
    if model.articulation is None:
        click.echo(f"The model {model.name!r} has no articulatory network, so there are no tracks", err=True)
    return excerpt.draw(path.name, tracks=model.articulation is not None)


def _tree(folder: Path, asked: str) -> "Figure":
    from thinvoice_train.cli.folders import TREES_FILE
    from thinvoice_train.inspection.graphs import draw_tree

    path, wanted = folder / TREES_FILE, " ".join(asked.split())
    if not path.exists():
        raise ModelError(f"the model in {folder} has no {TREES_FILE}; only models of triphones have trees")
    try:
        trees = json.loads(read_text(path))
        names = [name for name in trees if name.casefold() == wanted.casefold()]
        if not names:
            phones = " ".join(dict.fromkeys(name.rpartition(" ")[0] for name in trees))
            raise InputError(
                f"there is no tree {asked!r}; give a phone and 0, 1 or 2. The phones are {phones}"
            )
        name = wanted if wanted in names else names[0]
        return draw_tree(trees[name], f"Tied states of {name}")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged ({error!r}); copy or train the model again") from error


def _component(model: Model, component: int) -> "Figure":
    from thinvoice_train.inspection.graphs import draw_component

    mixtures = model.emissions
    if component >= mixtures.first_component[-1]:
        raise InputError(
            f"the model's components are 0 to {mixtures.first_component[-1] - 1}, not {component}"
        )
    state = int(mixtures.first_component.searchsorted(component, "right")) - 1
    unit, position = model.hmms.owners[state]
    title = f"Component {component}, of state {state} ({model.hmms.units[unit]} {position})"
    return draw_component(mixtures, component, title)


def _dbn(model: Model) -> "Figure":
    from thinvoice_train.inspection.graphs import draw_dbn

    if model.articulation is None:
        raise ModelError(f"the model {model.name!r} has no articulatory network; use one of triphones")
    return draw_dbn(model.articulation.dbn, f"Articulatory network of {model.name}")


def _claim(out: Path, force: bool) -> Path:
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out}: the figure's name must end in one of {', '.join(_FORMATS)}")
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another --out, or add --force to replace it")
    return out


def _save(figure: "Figure", out: Path) -> None:
    """Drawn in memory first, so that a failure leaves no broken file."""
    figure.savefig(picture := BytesIO(), format=out.suffix[1:].lower(), dpi=110, bbox_inches="tight")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(picture.getvalue())
    click.echo(f"Wrote {out}", err=True)
