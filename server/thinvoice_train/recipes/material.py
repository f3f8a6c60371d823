"""What a run trains on: copies of the corpora's features, less a few speakers kept for measuring."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from thinvoice_shared.frames import Frames, to_frames
from thinvoice_train.augmentation import Augmentation, babble_talkers
from thinvoice_train.corpora import Report, Utterance, hold_out
from thinvoice_train.extraction import Extraction, Shard, extract
from thinvoice_train.recipes.recipe import Recipe

MOST_HELD_OUT: Frames = to_frames(15 * 60)
"""Of each corpus."""
NETWORK_COPIES = 6
_LOW_COPY = 3
"""Of the network's copies, this one goes through the `low` profile."""


@dataclass(frozen=True)
class Material:
    copies: list[list[Shard]]
    """The first is clean. The copies' shards correspond."""
    training: list[Utterance]
    held_out: list[Utterance]

    def digest(self) -> str:
        """Shards are named by their contents."""
        contents = (
            [shard.path.name for copy in self.copies for shard in copy],
            [(u.id, u.words) for u in self.training],
        )
        return hashlib.sha256(repr(contents).encode()).hexdigest()


def extractions(recipe: Recipe, babble_from: Sequence[Utterance]) -> list[Extraction]:
    profile = "standard" if recipe.profile == "standard" else None
    augmentation = Augmentation(noise=recipe.noise, babble=babble_talkers(babble_from))
    seeds = range(1, 1 + (NETWORK_COPIES if recipe.network else 1) * recipe.augment)
    return [Extraction(profile, recipe.front_end)] + [
        Extraction(
            profile and ("low" if seed == _LOW_COPY else profile), recipe.front_end, augmentation, seed
        )
        for seed in seeds
    ]


def gather(
    corpora: Sequence[Sequence[Utterance]], recipe: Recipe, cache: Path, executor: Executor, report: Report
) -> Material:
    recipes = extractions(recipe, [utterance for corpus in corpora for utterance in corpus])
    material = Material([[] for _ in recipes], [], [])
    for corpus in corpora:
        copies = extract(corpus, recipes, cache, executor, report)
        for whole, part in zip(material.copies, copies, strict=True):
            whole += part
        frames = {
            each: count
            for shard in copies[0]
            for each, count in zip(shard.utterances, shard.frames, strict=True)
        }
        held = _held_out(frames)
        material.training.extend(each for each in frames if each not in held)
        material.held_out.extend(held)
    return material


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
