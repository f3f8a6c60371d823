"""Features on disk. A shard holds those of about ten minutes of whole recordings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from thinvoice_server.files import written_whole
from thinvoice_shared.codec import FEATURE_SCALE, STATICS
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames
from thinvoice_train.corpora import Utterance

FORMAT = "thinvoice features 2"

Failures = dict[int, str]
"""Why utterances were left out of a shard, by their index among those that it was made from."""


class Codec(Protocol):
    def round_trip(self, statics: np.ndarray) -> np.ndarray: ...


class Rows(NamedTuple):
    """One utterance's features, or several utterances'. Each array has a row for each frame."""

    statics: np.ndarray = np.empty((0, STATICS), np.int16)
    """In units of 1 / FEATURE_SCALE."""
    speech: np.ndarray = np.empty(0, bool)
    """The flags of the front end's voice activity detector."""
    origins: np.ndarray = np.empty(0, np.int32)
    """The frame of the unaugmented utterance that this one is."""
    opens: np.ndarray = np.empty(0, bool)
    """Whether the frame is the first of a take: augmentation may cut an utterance into several."""

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(cls(), *parts, strict=True)))

    def takes(self) -> list["Rows"]:
        starts = np.flatnonzero(self.opens)
        return list(map(Rows, *(np.split(array, starts)[1:] for array in self)))

    def through(self, codec: Codec) -> "Rows":
        """As a server would get each take."""
        coded = [codec.round_trip(take.statics / FEATURE_SCALE) for take in self.takes()]
        return self._replace(statics=np.concatenate(coded or [self.statics]))


@dataclass(frozen=True)
class Shard:
    """Shards of the same index hold the same utterances in every copy of a corpus."""

    path: Path
    utterances: tuple[Utterance, ...]
    frames: tuple[Frames, ...]
    codec: Codec | None = None
    """One that is fitted to the training data comes too late for the cache, so it is applied on loading."""

    def through(self, codec: Codec | None) -> Self:
        return replace(self, codec=codec)

    def load(self) -> list[np.ndarray]:
        """Each utterance's statics."""
        return [rows.statics for rows in self.load_rows()]

    def load_rows(self) -> list[Rows]:
        ends = np.cumsum(self.frames, dtype=int)
        with safe_open(self.path, "numpy") as file:
            stored = map(Rows, *(np.split(file.get_tensor(name), ends)[:-1] for name in Rows._fields))
        return [rows.through(self.codec) if self.codec else rows for rows in stored]


def write_shard(path: Path, utterances: Sequence[Rows], failures: Failures) -> None:
    frames = np.array([len(each.statics) for each in utterances], np.int64)
    header = {"thinvoice": json.dumps({"format": FORMAT, "failures": list(failures.items())})}
    try:
        with written_whole(path) as file:
            file.write(safetensors.numpy.save(Rows.join(utterances)._asdict() | {"frames": frames}, header))
    except OSError as error:
        raise InputError(f"{path.parent}: cannot store features there: {error.strerror}") from None


def open_shard(path: Path, made_from: Sequence[Utterance]) -> tuple[Shard, Failures]:
    with safe_open(path, "numpy") as file:
        failures = dict(json.loads(file.metadata()["thinvoice"])["failures"])
        frames = tuple(file.get_tensor("frames").tolist())
    kept = tuple(utterance for index, utterance in enumerate(made_from) if index not in failures)
    return Shard(path, kept, frames), failures


def is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False
