"""Features for training, as the server will get them: through the front end and the codec, cached in shards.

A shard's file is named by a hash of all that went into it, so the cache cannot be stale and an interrupted run
goes on where it stopped. The front end's own output is cached too: another profile for the same audio then costs
only the codec.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from thinvoice.audio import resample
from thinvoice.encoder import FULL_SCALE
from thinvoice.frontend import FRONT_ENDS
from thinvoice_shared import jit
from thinvoice_shared.codec import PROFILES, to_fixed
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds
from thinvoice_train.augmentation import Augmentation, Take
from thinvoice_train.checkpoints import digest
from thinvoice_train.corpora import Problem, Report, Utterance, load_audio, refuse
from thinvoice_train.corpora.recordings import audio_digest, batches, file_digest
from thinvoice_train.shards import FORMAT, Rows, Shard, is_whole, open_shard, write_shard
from thinvoice_train.workers import in_order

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


def extract(
    utterances: Sequence[Utterance],
    extractions: Sequence[Extraction],
    cache: Path,
    executor: Executor,
    report: Report = refuse,
) -> list[list[Shard]]:
    """The shards of each extraction, from one reading of each recording. Bad items are reported and left out."""
    jit.accelerate()
    cache.mkdir(parents=True, exist_ok=True)
    plans = [_Plan.of(extraction) for extraction in extractions]
    groups = batches(utterances, SHARD_SECONDS)
    shards: list[list[Shard]] = [[] for _ in extractions]
    outcomes = in_order(executor, partial(_extract_group, plans, cache.absolute()), groups)
    for made, problems in tqdm(outcomes, "Features", len(groups), unit="shard", disable=None, leave=False):
        for problem in problems:
            report(problem)
        for copy, shard in zip(shards, made, strict=True):
            if shard.utterances:
                copy.append(shard)
    return shards


@dataclass(frozen=True)
class _Analysis:
    """From samples to unquantised features."""

    front_end: str
    augmentation: Augmentation | None
    seed: int

    def __call__(self, samples: np.ndarray, rate: int, utterance_id: str) -> Rows:
        takes = [Take(samples, rate)]
        if self.augmentation:
            takes = self.augmentation.apply(samples, rate, utterance_id, self.seed)
        return Rows.join([self._analyse(take) for take in takes])

    def _analyse(self, take: Take) -> Rows:
        front_end = FRONT_ENDS[self.front_end]()
        features = front_end.whole(resample(take.samples, take.rate, front_end.sample_rate) * FULL_SCALE)
        frames = np.arange(len(features))
        origins = np.floor((take.start + frames + 0.5) * take.speed).astype(np.int32)
        return Rows(to_fixed(features.statics), features.speech, origins, frames == 0)


@dataclass(frozen=True)
class _Plan:
    """An extraction with the hashes of its two steps.

    These cover the settings, the noises' bytes, and what each step makes of a probe signal, so that a change
    to the code or to a profile's tables changes them too.
    """

    analysis: _Analysis
    profile: str | None
    analysis_key: str
    key: str

    @classmethod
    def of(cls, extraction: Extraction) -> "_Plan":
        if extraction.profile is not None and extraction.profile not in PROFILES:
            raise InputError(f"no profile is named {extraction.profile!r}; there are {', '.join(PROFILES)}")
        front_end = extraction.front_end or PROFILES[extraction.profile or "standard"].front_end
        if front_end not in FRONT_ENDS:
            raise InputError(f"no front end is named {front_end!r}; there are {', '.join(FRONT_ENDS)}")
        augmentation = extraction.augmentation
        analysis = _Analysis(front_end, augmentation, extraction.seed)
        probes = [analysis(_probe(), 16000, str(draw)) for draw in range(16 if augmentation else 1)]
        analysis_key = key = digest(
            FORMAT,
            front_end,
            augmentation and (_describe(augmentation), extraction.seed),
            [(probe.statics.tobytes(), probe.speech.tobytes()) for probe in probes],
        )
        if extraction.profile:
            coded = [probe.through(PROFILES[extraction.profile]).statics.tobytes() for probe in probes]
            key = digest(analysis_key, PROFILES[extraction.profile].id, coded)
        return cls(analysis, extraction.profile, analysis_key, key)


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


def _extract_group(
    plans: list[_Plan], cache: Path, utterances: list[Utterance]
) -> tuple[list[Shard], list[Problem]]:
    jit.accelerate()  # a cluster's workers do not start as ours do
    content = audio_digest(utterances)

    def path(key: str) -> Path:
        return cache / f"{digest(key, content)}.safetensors"

    unfinished = [plan for plan in plans if not is_whole(path(plan.key))]
    analyses = {path(plan.analysis_key): plan.analysis for plan in unfinished}
    _analyse(utterances, {file: analysis for file, analysis in analyses.items() if not is_whole(file)})
    for plan in unfinished:
        if plan.profile:
            source, failures = open_shard(path(plan.analysis_key), utterances)
            write_shard(path(plan.key), source.through(PROFILES[plan.profile]).load_rows(), failures)

    opened = [open_shard(path(plan.key), utterances) for plan in plans]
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
        write_shard(
            path, [made[utterance][column] for utterance in utterances if utterance in made], failures
        )
