"""Alignments on disk: a TextGrid for each utterance, and a CTM file for each tier."""

import re
from pathlib import Path
from urllib.parse import quote

from praatio.textgrid import IntervalTier, Textgrid

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, Seconds, to_seconds
from thinvoice_train.alignment.aligner import Alignment
from thinvoice_train.corpora import Utterance

_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f%/\\:*?"<>|]|^\.')
_NOT_IN_CTM_FIELDS = re.compile(r"[\s%]|^;")


def write(folder: Path, utterance: Utterance, alignment: Alignment) -> None:
    """A TextGrid keeps the recording's clock, for Praat. CTM counts from the utterance's start."""
    path = folder / f"{_escape(_NOT_IN_FILE_NAMES, utterance.id)}.TextGrid"
    try:
        path.touch(exist_ok=False)  # two ids may differ only in case, and the file system may not
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    _textgrid(utterance.start, alignment).save(str(path), "long_textgrid", includeBlankSpaces=True)

    name = _escape(_NOT_IN_CTM_FIELDS, utterance.id)
    for tier, labels in alignment.tiers.items():
        with (folder / f"{tier}.ctm").open("a", encoding="utf-8") as file:
            file.writelines(f"{name} 1 {x.start:.2f} {x.end - x.start:.2f} {x.value}\n" for x in labels)


def _textgrid(start: Seconds, alignment: Alignment) -> Textgrid:
    def time(frame: Frames) -> Seconds:
        return round(start + to_seconds(frame), 6)

    grid = Textgrid()
    for tier, labels in alignment.tiers.items():
        intervals = [(time(each.start_frame), time(each.end_frame), each.value) for each in labels]
        grid.addTier(IntervalTier(tier, intervals, time(0), time(alignment.frames)))
    return grid


def _escape(unfit: re.Pattern[str], name: str) -> str:
    return unfit.sub(lambda match: quote(match[0], safe="").replace(".", "%2E"), name)
