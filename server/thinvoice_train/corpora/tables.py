"""CSV and TSV files of paths and sentences, Common Voice's among them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from thinvoice_server.language.text import words
from thinvoice_shared.errors import InputError
from thinvoice_train.corpora.lines import locate
from thinvoice_train.corpora.recordings import AUDIO_SUFFIXES
from thinvoice_train.corpora.utterance import Problem, Report, Utterance

HEADINGS = {
    "path": "path audio file filename filepath audiopath audiofile audiofilepath wav wavfilename wavpath",
    "sentence": "sentence text transcript transcription words word wrd phrase label",
    "speaker": "speaker speakerid clientid spk spkid",
    "start": "start starttime begin",
    "end": "end endtime stop",
}
"""What each column may be called, the likeliest first. Case, spaces and underscores do not count."""

DELIMITERS = "\t,;|"
TITLE_LINES = 20
"""How many lines may stand above the table."""

Columns = dict[str, int]


def read_table(path: Path, report: Report) -> list[Utterance]:
    """A row's id is its path as written, with its start where rows share a recording."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    for number, line in enumerate(lines, 1):
        if "\ufffd" in line or "\0" in line:
            raise InputError(f"{path}, line {number}: this is not UTF-8 text; save the table as CSV in UTF-8")
    first, delimiter, columns, width = _find_table(path, lines)
    utterances = []
    for number, cells in _rows(path, lines, first, delimiter):
        while cells and not cells[-1]:
            cells.pop()
        if not cells or _columns(cells) == columns:
            continue
        try:
            if len(cells) > width:
                raise InputError(
                    f"{len(cells)} cells where {width} were expected; quote a sentence that holds "
                    f"{delimiter!r}, and name every column in a header row"
                )
            cells += [""] * (width - len(cells))
            utterances.append(_utterance({name: cells[at] for name, at in columns.items()}, path.parent))
        except InputError as error:
            report(Problem(f"{path}, line {number}", str(error)))
    uses = Counter(utterance.id for utterance in utterances)
    return [
        replace(each, id=f"{each.id}@{each.start:g}") if uses[each.id] > 1 else each for each in utterances
    ]


def _find_table(path: Path, lines: list[str]) -> tuple[int, str, Columns, int]:
    """The index of the first row, the delimiter, the columns and their count.

    The table starts below a header or, without one, at the first row of an audio file and a sentence.
    """
    has_headings = False
    for index, line in enumerate(lines[:TITLE_LINES]):
        for delimiter in DELIMITERS:
            cells = _cells(line, delimiter)
            columns = _columns(cells)
            if "path" in columns and "sentence" in columns:
                return index + 1, delimiter, columns, max(at for at, cell in enumerate(cells) if cell) + 1
            if len(cells) > 1 and Path(cells[0]).suffix.lower() in AUDIO_SUFFIXES and not has_headings:
                return index, delimiter, {"path": 0, "sentence": 1}, 2
            has_headings |= len(cells) > 1 and bool(columns)  # so the second column may be anything
    raise InputError(f"{path}: no header row names the columns `path` and `sentence`")


def _columns(cells: list[str]) -> Columns:
    found = {re.sub(r"[\W_]", "", cell).lower(): at for at, cell in reversed(list(enumerate(cells)))}
    return {
        column: found[heading]
        for column, headings in HEADINGS.items()
        for heading in reversed(headings.split())
        if heading in found
    }


def _cells(line: str, delimiter: str) -> list[str]:
    """One line by itself. Quotes that do not pair up are text, as they are in Common Voice."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _rows(path: Path, lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row. Only between tabs does every line end a row."""
    if delimiter == "\t":
        yield from enumerate((_cells(line, delimiter) for line in lines[first:]), first + 1)
        return
    source = (line.rstrip() + "\n" for line in lines[first:])
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first + 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = first + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: the quotes do not pair up ({error})") from None


def _utterance(row: dict[str, str], folder: Path) -> Utterance:
    name = row["path"]
    if not name:
        raise InputError("the path is empty")
    try:
        start = float(row.get("start") or 0)
        end = float(row["end"]) if row.get("end") else None
    except ValueError:
        raise InputError("start and end must be seconds, written like 12.5") from None
    transcript = tuple(words(row["sentence"])) if row["sentence"] else None
    audio = locate(name, folder, folder / "clips")
    return Utterance(name, row.get("speaker") or name, transcript, audio, start, end)
