"""The finished steps of a training run, so that a killed run goes on where it stopped.

These files are pickles, private to the run that wrote them. Models never are.
"""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from thinvoice_server.files import written_whole

Outcome = TypeVar("Outcome")


def digest(*inputs: object) -> str:
    """For a file's name, so that what other inputs made is never taken for it."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def write(path: Path, value: object) -> None:
    with written_whole(path) as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def once(path: Path, compute: Callable[[], Outcome]) -> Outcome:
    if not path.exists():
        write(path, outcome := compute())
        return outcome
    return read(path)
