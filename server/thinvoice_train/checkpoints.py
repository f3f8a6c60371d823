"""The finished steps of a training run, so that a killed run goes on where it stopped.

These files are pickles, private to the run that wrote them. Models never are.
"""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def write(path: Path, value: object) -> None:
    """The file appears whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("wb") as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    partial.replace(path)


def read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def once(path: Path, compute: Callable[[], Outcome]) -> Outcome:
    if not path.exists():
        write(path, outcome := compute())
        return outcome
    return read(path)
