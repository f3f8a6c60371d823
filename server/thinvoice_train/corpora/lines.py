"""The text files of a corpus, as lines that know where they came from."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thinvoice_server.language.text import read_lines
from thinvoice_train.corpora.utterance import Problem, Report


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    return ((f"{path}, line {number}", line) for number, line in read_lines(path))


def json_lines(path: Path, report: Report) -> Iterator[tuple[str, dict[str, Any]]]:
    """The place and the object on each line of a JSON Lines file."""
    for place, line in lines(path):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError) as error:
            report(Problem(place, f"not JSON: {getattr(error, 'msg', error)}"))
            continue
        if isinstance(entry, dict):
            yield place, entry
        else:
            report(Problem(place, "not a JSON object"))


def keyed_lines(path: Path, report: Report) -> dict[str, tuple[str, str]]:
    """The place and the rest of each line, by its first field."""
    table: dict[str, tuple[str, str]] = {}
    for place, line in lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in table:
            report(Problem(place, f"{key} is listed twice; the first is at {table[key][0]}"))
        else:
            table[key] = place, "".join(rest)
    return table


def locate(name: str, *folders: Path) -> Path:
    """The file that a listing names: from one of `folders` or, as in Kaldi, the working directory."""
    spellings = dict.fromkeys([name, name.strip("\"'").replace("\\", "/")])
    candidates = (folder / spelling for folder in (*folders, Path()) for spelling in spellings)
    return next(filter(os.path.exists, candidates), folders[0] / name).absolute()
