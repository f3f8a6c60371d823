"""What a run trains on: copies of the corpora's features, less a few speakers kept for measuring."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_shared.codec import FEATURE_SCALE, DirectProfile, dynamics
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames, to_frames
from thinvoice_train.augmentation import Augmentation, babble_talkers
from thinvoice_train.checkpoints import digest
from thinvoice_train.corpora import Report, Utterance, hold_out
from thinvoice_train.extraction import Extraction, extract
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.shards import Shard

Corpora = Sequence[Sequence[Utterance]]
Item = TypeVar("Item")

MOST_HELD_OUT: Frames = to_frames(15 * 60)
"""Of each corpus."""
NETWORK_COPIES = 5
"""Besides the two that every recipe has."""
_FRAGMENT_SHARE = 0.15
_SAMPLED_SHARDS = 12


@dataclass(frozen=True)
class Material:
    copies: list[list[Shard]]
    """Through the codec: the clean copy, then an augmented one if the recipe has it. Their shards correspond."""
    uncoded: list[list[Shard]]
    """For the network, which runs the codec itself: the same two, and more."""
    training: list[Utterance]
    held_out: list[Utterance]
    direct: DirectProfile | None = None
    """The codec, if it is `direct`."""

    def through(self, direct: DirectProfile) -> "Material":
        copies = [[shard.through(direct) for shard in copy] for copy in self.copies]
        return replace(self, copies=copies, direct=direct)

    def digest(self) -> str:
        """Shards are named by their contents."""
        names = [shard.path.name for copy in self.copies + self.uncoded for shard in copy]
        return digest(names, [(each.id, each.words) for each in self.training])


def gather(
    corpora: Corpora, dev: Corpora, recipe: Recipe, cache: Path, executor: Executor, report: Report
) -> tuple[Material, Material]:
    """To train on, and to calibrate on besides."""
    material = _gather(corpora, recipe, cache, executor, report)
    if not material.training:
        raise InputError("no utterance is left to train on")
    given = _gather(dev, replace(recipe, network=None), cache, executor, report)
    if recipe.profile == "direct":
        direct = fit_direct(material.copies[-1], recipe.levels)
        return material.through(direct), given.through(direct)
    return material, given


def fit_direct(uncoded: Sequence[Shard], levels: int) -> DirectProfile:
    """Thresholds of equal mass for the 39 features."""
    some = [statics for shard in spread(uncoded, _SAMPLED_SHARDS) for statics in shard.load()]
    features = np.concatenate([dynamics(statics / FEATURE_SCALE) for statics in some])
    return DirectProfile(Quantiser.fit(features, levels).thresholds)


def spread(items: Sequence[Item], count: int) -> Sequence[Item]:
    """About `count` of them, from all over."""
    return items[:: max(1, len(items) // count)]


def _gather(corpora: Corpora, recipe: Recipe, cache: Path, executor: Executor, report: Report) -> Material:
    coded, uncoded = _extractions(recipe, [utterance for corpus in corpora for utterance in corpus])
    material = Material([[] for _ in coded], [[] for _ in uncoded], [], [])
    for corpus in corpora:
        copies = extract(corpus, coded + uncoded, cache, executor, report)
        for whole, part in zip(material.copies + material.uncoded, copies, strict=True):
            whole += part
        frames = dict(
            pair for shard in copies[0] for pair in zip(shard.utterances, shard.frames, strict=True)
        )
        held = _held_out(frames)
        material.training.extend(each for each in frames if each not in held)
        material.held_out.extend(held)
    return material


def _extractions(
    recipe: Recipe, babble_from: Sequence[Utterance]
) -> tuple[list[Extraction], list[Extraction]]:
    """Those of a `Material`'s coded copies, and of its uncoded ones."""
    coded = [Extraction(None if recipe.profile == "direct" else recipe.profile)]
    augmentation = Augmentation(noise=recipe.noise, babble=babble_talkers(babble_from))
    if recipe.augment:
        coded.append(replace(coded[0], augmentation=augmentation))
    if not recipe.network:
        return coded, []
    in_fragments = replace(augmentation, fragment_share=_FRAGMENT_SHARE)
    seeds = range(1, 1 + NETWORK_COPIES * recipe.augment)
    more = [Extraction(None, augmentation=in_fragments, seed=seed) for seed in seeds]
    return coded, [replace(each, profile=None) for each in coded] + more


def _held_out(frames: dict[Utterance, Frames]) -> dict[Utterance, None]:
    """Every eighth speaker, until there is enough. A lone speaker gives every eighth utterance."""
    held: dict[Utterance, None] = {}
    speakers, total = set(), 0
    for utterance in sorted(hold_out(list(frames))[1], key=lambda each: each.speaker):
        if total < MOST_HELD_OUT or (utterance.speaker in speakers and total < 4 * MOST_HELD_OUT):
            held[utterance] = None
            speakers.add(utterance.speaker)
            total += frames[utterance]
    return held
