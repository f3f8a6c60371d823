"""Where commands put what they make."""

import shutil
from pathlib import Path

from thinvoice_server.model import folder_of
from thinvoice_shared.errors import InputError
from thinvoice_train.language.build import NOTICE_FILE

TREES_FILE = "trees.json"
CREDITS_FILE = "credits.md"
"""The sources of a model's training speech, and their licences."""


def copy_companions(
    model: str, out: Path, names: tuple[str, ...] = (NOTICE_FILE, CREDITS_FILE, TREES_FILE)
) -> None:
    """The files that belong with a model that was made from `model`, though no server reads them."""
    for path in filter(Path.exists, (folder_of(model) / name for name in names)):
        shutil.copyfile(path, out / path.name)


def claim(out: Path) -> None:
    """Make sure that `out` is an empty folder."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty, and nothing is overwritten; give another --out")
    except OSError as error:
        raise InputError(f"{out}: cannot write there: {error.strerror}") from None
