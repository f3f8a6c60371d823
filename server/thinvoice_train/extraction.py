"""Features for training, as the server will get them: through the front end and the codec, cached in shards.

A shard holds about ten minutes of whole recordings. Its file is named by a hash of all that went into it, so
the cache cannot be stale and an interrupted run goes on where it stopped. The front end's own output is
cached too: another profile for the same audio then costs only the codec.
"""

import hashlib
import json
import os
import uuid
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from thinvoice.audio import resample
from thinvoice.encoder import FULL_SCALE
from thinvoice.frontend import FRONT_ENDS, Features
from thinvoice_shared import jit
from thinvoice_shared.codec import FEATURE_SCALE, PROFILES, STATICS, to_fixed
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, Seconds
from thinvoice_train.augmentation import Augmentation, Take
from thinvoice_train.corpora import Problem, Report, Utterance, load_audio, refuse
from thinvoice_train.corpora.recordings import audio_digest, batches, file_digest
from thinvoice_train.workers import in_order

FORMAT = "thinvoice features 2"
SHARD_SECONDS: Seconds = 600


@dataclass(frozen=True)
class Extraction:
    """One version of a corpus's features."""

    profile: str | None
    """None for unquantised statics, in the same fixed point."""
    front_end: str | None = None
    """None for the profile's, or without a profile for that of `standard`."""
    augmentation: Augmentation | None = None
    seed: int = 0


@dataclass(frozen=True)
class Shard:
    """Features on disk. Shards of the same index hold the same utterances in every recipe."""

    path: Path
    utterances: tuple[Utterance, ...]
    frames: tuple[Frames, ...]

    def load(self) -> list[np.ndarray]:
        """Each utterance's statics: int16 (frames, 13), in units of 1 / FEATURE_SCALE."""
        return self._split("statics")

    def load_speech_flags(self) -> list[np.ndarray]:
        """Each utterance's flags from the front end's voice activity detector: bool (frames,)."""
        return self._split("speech")

    def load_takes(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """Each utterance's takes: the statics, and for each frame the one of the unaugmented utterance that it is."""
        return [
            list(zip(_by_take(statics, opens), _by_take(origins, opens), strict=True))
            for statics, origins, opens in zip(
                *map(self._split, ("statics", "origins", "opens")), strict=True
            )
        ]

    def _split(self, name: str) -> list[np.ndarray]:
        with safe_open(self.path, "numpy") as file:
            return np.split(file.get_tensor(name), np.cumsum(self.frames, dtype=int))[:-1]


def extract(
    utterances: Sequence[Utterance],
    recipes: Sequence[Extraction],
    cache: Path,
    executor: Executor,
    report: Report = refuse,
) -> list[list[Shard]]:
    """The shards of each recipe, from one reading of each recording. Bad items are reported and left out."""
    jit.accelerate()
    cache.mkdir(parents=True, exist_ok=True)
    plans = [_Plan.of(recipe) for recipe in recipes]
    groups = batches(utterances, SHARD_SECONDS)
    shards: list[list[Shard]] = [[] for _ in recipes]
    outcomes = in_order(executor, partial(_extract_group, plans, cache.absolute()), groups)
    for made, problems in tqdm(outcomes, "Features", len(groups), unit="shard", disable=None, leave=False):
        for problem in problems:
            report(problem)
        for of_recipe, shard in zip(shards, made, strict=True):
            if shard.utterances:
                of_recipe.append(shard)
    return shards


class _Features(NamedTuple):
    """A shard's tensors, or a part of them. Each has a row for each frame."""

    statics: np.ndarray = np.empty((0, STATICS), np.int16)
    speech: np.ndarray = np.empty(0, bool)
    origins: np.ndarray = np.empty(0, np.int32)
    opens: np.ndarray = np.empty(0, bool)
    """Whether the frame is the first of a take."""

    @classmethod
    def join(cls, parts: Sequence["_Features"]) -> "_Features":
        return cls(*map(np.concatenate, zip(cls(), *parts, strict=True)))


def _by_take(rows: np.ndarray, opens: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(opens))[1:]


@dataclass(frozen=True)
class _Analysis:
    """From samples to unquantised features."""

    front_end: str
    augmentation: Augmentation | None
    seed: int

    def __call__(self, samples: np.ndarray, rate: int, utterance_id: str) -> _Features:
        takes = [Take(samples, rate)]
        if self.augmentation:
            takes = self.augmentation.apply(samples, rate, utterance_id, self.seed)
        return _Features.join([self._analyse(take) for take in takes])

    def _analyse(self, take: Take) -> _Features:
        front_end = FRONT_ENDS[self.front_end]()
        samples = resample(take.samples, take.rate, front_end.sample_rate) * FULL_SCALE
        features = Features.join([front_end.feed(samples), front_end.finish()])
        frames = np.arange(len(features))
        origins = np.floor((take.start + frames + 0.5) * take.speed).astype(np.int32)
        return _Features(to_fixed(features.statics), features.speech, origins, frames == 0)


def _quantise(profile: str, features: _Features) -> _Features:
    coded = [
        PROFILES[profile].round_trip(take / FEATURE_SCALE)
        for take in _by_take(features.statics, features.opens)
    ]
    return features._replace(statics=np.concatenate([features.statics[:0], *coded]))


@dataclass(frozen=True)
class _Plan:
    """A recipe with the hashes of its two steps.

    These cover the settings, the noises' bytes, and what each step makes of a probe signal, so that a change
    to the code or to a profile's tables changes them too.
    """

    analysis: _Analysis
    profile: str | None
    analysis_key: str
    key: str

    @classmethod
    def of(cls, recipe: Extraction) -> "_Plan":
        if recipe.profile is not None and recipe.profile not in PROFILES:
            raise InputError(f"no profile is named {recipe.profile!r}; there are {', '.join(PROFILES)}")
        front_end = recipe.front_end or PROFILES[recipe.profile or "standard"].front_end
        if front_end not in FRONT_ENDS:
            raise InputError(f"no front end is named {front_end!r}; there are {', '.join(FRONT_ENDS)}")
        augmentation = recipe.augmentation
        analysis = _Analysis(front_end, augmentation, recipe.seed)
        probes = [analysis(_probe(), 16000, str(draw)) for draw in range(16 if augmentation else 1)]
        analysis_key = key = _hash(
            FORMAT,
            front_end,
            augmentation and (_describe(augmentation), recipe.seed),
            [(probe.statics.tobytes(), probe.speech.tobytes()) for probe in probes],
        )
        if recipe.profile:
            coded = [_quantise(recipe.profile, probe).statics.tobytes() for probe in probes]
            key = _hash(analysis_key, PROFILES[recipe.profile].id, coded)
        return cls(analysis, recipe.profile, analysis_key, key)


def _probe() -> np.ndarray:
    """A second of a rising buzz that swells out of faint noise, at 16 kHz."""
    time = np.arange(16000) / 16000
    buzz = (100 * time + 100 * time**2) % 1 - 0.5
    hiss = np.random.default_rng(0).standard_normal(len(time))
    return (0.3 * buzz * np.sin(2 * np.pi * time) ** 4 + 0.001 * hiss).astype(np.float32)


def _describe(augmentation: Augmentation) -> object:
    """The settings, with contents in place of paths."""
    noises = [file_digest(path) for path in augmentation.noise_files]
    return replace(augmentation, noise=None, babble=()), noises, audio_digest(augmentation.babble)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _extract_group(
    plans: list[_Plan], cache: Path, utterances: list[Utterance]
) -> tuple[list[Shard], list[Problem]]:
    jit.accelerate()  # a cluster's workers do not start as ours do
    content = audio_digest(utterances)

    def path(key: str) -> Path:
        return cache / f"{_hash(key, content)}.safetensors"

    unfinished = [plan for plan in plans if not _is_whole(path(plan.key))]
    analyses = {path(plan.analysis_key): plan.analysis for plan in unfinished}
    _analyse(utterances, {file: analysis for file, analysis in analyses.items() if not _is_whole(file)})
    for plan in unfinished:
        if plan.profile:
            source, failures = _open(path(plan.analysis_key), utterances)
            features = map(_Features, *map(source._split, _Features._fields))
            _write(path(plan.key), [_quantise(plan.profile, each) for each in features], failures)

    opened = [_open(path(plan.key), utterances) for plan in plans]
    failures = opened[0][1] if opened else {}
    problems = [Problem(utterances[index].id, cause) for index, cause in failures.items()]
    return [shard for shard, _ in opened], problems


def _analyse(utterances: list[Utterance], analyses: dict[Path, _Analysis]) -> None:
    if not analyses:
        return
    problems: list[Problem] = []
    made = {
        utterance: [analysis(samples, rate, utterance.id) for analysis in analyses.values()]
        for utterance, samples, rate in load_audio(utterances, problems.append)
    }
    causes = {problem.item: problem.cause for problem in problems}
    failures = {index: causes[each.id] for index, each in enumerate(utterances) if each not in made}
    for column, path in enumerate(analyses):
        _write(path, [made[utterance][column] for utterance in utterances if utterance in made], failures)


def _write(path: Path, features: list[_Features], failures: dict[int, str]) -> None:
    """The file appears whole or not at all. `failures` says why utterances are left out, by index."""
    frames = np.array([len(each.statics) for each in features], np.int64)
    tensors = _Features.join(features)._asdict() | {"frames": frames}
    header = json.dumps({"format": FORMAT, "failures": list(failures.items())})
    draft = path.with_suffix(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(safetensors.numpy.save(tensors, {"thinvoice": header}))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path.parent}: cannot store features there: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path, utterances: list[Utterance]) -> tuple[Shard, dict[int, str]]:
    with safe_open(path, "numpy") as file:
        failures = dict(json.loads(file.metadata()["thinvoice"])["failures"])
        frames = tuple(file.get_tensor("frames").tolist())
    kept = tuple(utterance for index, utterance in enumerate(utterances) if index not in failures)
    return Shard(path, kept, frames), failures


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False
