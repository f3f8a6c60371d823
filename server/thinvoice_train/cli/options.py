"""Options that several of these commands take, and what they do with bad items."""

from pathlib import Path

import click
from platformdirs import user_cache_path

from thinvoice.cli.exits import report
from thinvoice_server.model import DEFAULT_MODEL
from thinvoice_train.corpora import Problem
from thinvoice_train.workers import cores

PATH = click.Path(path_type=Path)

model_option = click.option(
    "--model", "model_name", metavar="NAME_OR_DIR", default=DEFAULT_MODEL, show_default=True
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=min(cores(), 256),
    metavar="N",
    help="[default: one a core]",
)
cache_option = click.option(
    "--cache", type=PATH, default=user_cache_path("thinvoice"), help="For features and finished steps."
)
pipes_option = click.option(
    "--run-pipes", is_flag=True, help="Run the shell commands that a corpus gives for its audio."
)


class BadItems:
    """The `Report` that names each on standard error, and counts them."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, problem: Problem) -> None:
        self.count += 1
        report(str(problem))
