"""What a run trains on: copies of the corpora's features, less a few speakers kept for measuring."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

from thinvoice_shared.frames import Frames, to_frames
from thinvoice_train.augmentation import Augmentation, babble_talkers
from thinvoice_train.corpora import Report, Utterance, hold_out
from thinvoice_train.extraction import Extraction, Shard, extract
from thinvoice_train.recipes.recipe import Recipe

MOST_HELD_OUT: Frames = to_frames(15 * 60)
"""Of each corpus."""
NETWORK_COPIES = 5
"""Besides the two that every recipe has."""
_FRAGMENT_SHARE = 0.15


@dataclass(frozen=True)
class Material:
    copies: list[list[Shard]]
    """Through the codec: the clean copy, then an augmented one if the recipe has it. Their shards correspond."""
    uncoded: list[list[Shard]]
    """For the network, which runs the codec itself: the same two, and more."""
    training: list[Utterance]
    held_out: list[Utterance]

    def digest(self) -> str:
        """Shards are named by their contents."""
        contents = (
            [shard.path.name for copy in self.copies + self.uncoded for shard in copy],
            [(u.id, u.words) for u in self.training],
        )
        return hashlib.sha256(repr(contents).encode()).hexdigest()


def extractions(
    recipe: Recipe, babble_from: Sequence[Utterance]
) -> tuple[list[Extraction], list[Extraction]]:
    """Those of a `Material`'s coded copies, and of its uncoded ones."""
    coded = [Extraction("standard" if recipe.profile == "standard" else None)]
    augmentation = Augmentation(noise=recipe.noise, babble=babble_talkers(babble_from))
    if recipe.augment:
        coded.append(replace(coded[0], augmentation=augmentation))
    if not recipe.network:
        return coded, []
    in_fragments = replace(augmentation, fragment_share=_FRAGMENT_SHARE)
    seeds = range(1, 1 + NETWORK_COPIES * recipe.augment)
    more = [Extraction(None, augmentation=in_fragments, seed=seed) for seed in seeds]
    return coded, [replace(each, profile=None) for each in coded] + more


def gather(
    corpora: Sequence[Sequence[Utterance]], recipe: Recipe, cache: Path, executor: Executor, report: Report
) -> Material:
    coded, uncoded = extractions(recipe, [utterance for corpus in corpora for utterance in corpus])
    material = Material([[] for _ in coded], [[] for _ in uncoded], [], [])
    for corpus in corpora:
        copies = extract(corpus, coded + uncoded, cache, executor, report)
        for whole, part in zip(material.copies + material.uncoded, copies, strict=True):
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
