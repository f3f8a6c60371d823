"""Tells the layouts apart."""

import math
from pathlib import Path

from thinvoice_shared.errors import InputError
from thinvoice_train.corpora.folders import read_librispeech, read_word_folders
from thinvoice_train.corpora.kaldi import read_kaldi
from thinvoice_train.corpora.lhotse import read_lhotse
from thinvoice_train.corpora.tables import read_table
from thinvoice_train.corpora.utterance import Problem, Report, Utterance, refuse

LAYOUTS = "a Kaldi or LibriSpeech folder, a lhotse manifest, a CSV or TSV file, or one folder for each word"


def read_corpus(path: str | Path, report: Report = refuse, *, run_pipes: bool = False) -> list[Utterance]:
    """The utterances of a corpus in any layout, in order of id. No audio is read.

    Audio that a corpus gives as shell commands is reported as a bad item unless `run_pipes` allows them.
    """
    path = Path(path)
    problems: list[Problem] = []
    utterances: dict[str, Utterance] = {}
    try:
        found = _read(path, problems.append, run_pipes)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read: {error.strerror}") from None
    for each in found:
        end = math.inf if each.end is None else each.end
        if each.id in utterances:
            problems.append(Problem(each.id, f"is listed twice in {path}"))
        elif not 0 <= each.start < end or each.end == math.inf:
            problems.append(Problem(each.id, f"a segment cannot run from {each.start:g} s to {end:g} s"))
        else:
            utterances[each.id] = each
    for problem in problems:
        report(problem)
    if not utterances and not problems:
        raise InputError(f"{path}: no utterances found; expected {LAYOUTS}")
    return [utterances[name] for name in sorted(utterances)]


def _read(path: Path, report: Report, run_pipes: bool) -> list[Utterance]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        if path.name == "wav.scp":
            return read_kaldi(path.parent, report, run_pipes)
        return read_lhotse(path, report, run_pipes) if ".jsonl" in path.suffixes else read_table(path, report)
    if (path / "wav.scp").exists():
        return read_kaldi(path, report, run_pipes)

    manifests = (
        sorted(path.glob("*cuts*.jsonl*"))
        or sorted(path.glob("*supervisions*.jsonl*"))
        or sorted(path.glob("[!.]*.[ctCT][sS][vV]"))
    )
    if len(manifests) == 1:
        return _read(manifests[0], report, run_pipes)
    if choices := manifests or [listing.parent for listing in sorted(path.glob("*/wav.scp"))]:
        raise InputError(f"{path}: give one of the corpora in it: {', '.join(each.name for each in choices)}")
    if listings := sorted(path.rglob("[!.]*.trans.txt")):
        return read_librispeech(listings, report)
    return read_word_folders(path)
