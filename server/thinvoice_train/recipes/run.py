"""The steps that recipes are made of. Each is done once: its outcome is kept in the run's folder."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_shared.codec.direct import DirectProfile
from thinvoice_train import checkpoints
from thinvoice_train.acoustics import baum_welch
from thinvoice_train.acoustics.baum_welch import Acoustics
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.acoustics.gaussians import Gaussians
from thinvoice_train.acoustics.lessons import Example, Lesson, LessonPlan
from thinvoice_train.acoustics.mixtures import Family
from thinvoice_train.acoustics.screening import screen
from thinvoice_train.corpora import Report
from thinvoice_train.extraction import Shard
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.workers import in_order

Outcome = TypeVar("Outcome")

STEPS_PER_COMPONENT = 120
_SAMPLED_LESSONS = 12


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    folder: Path
    executor: Executor
    wanted: frozenset[str]
    """The ids of the utterances to train on."""
    pronouncer: Pronouncer
    say: Callable[[str], None]
    report: Report
    direct: DirectProfile | None = None

    def once(self, name: str, compute: Callable[[], Outcome]) -> Outcome:
        return checkpoints.once(self.folder / f"{name}.step", compute)

    def lessons(self, name: str, shards: Sequence[Shard], network: Network, hmms: HmmSet) -> list[Lesson]:
        def plan(index: int, shard: Shard) -> LessonPlan:
            utterances = [each for each in shard.utterances if each.id in self.wanted]
            words = {word for each in utterances for word in each.words or ()}
            spellings = {word: hmms.spell(word, self.pronouncer(word)) for word in words}
            wanted = frozenset(each.id for each in utterances)
            return LessonPlan(
                self.folder / f"{name}-{index}.lesson", shard, wanted, spellings, hmms, network, self.direct
            )

        def make() -> list[Lesson]:
            made = in_order(self.executor, LessonPlan.carry_out, map(plan, range(len(shards)), shards))
            return [
                each
                for each in tqdm(made, "Observations", len(shards), disable=None, leave=False)
                if each.steps
            ]

        return self.once(name, make)

    def reestimate(self, name: str, model: Acoustics, lessons: Sequence[Lesson], passes: int) -> Acoustics:
        def make() -> Acoustics:
            trained = model
            for _ in tqdm(range(passes), name.capitalize(), unit="pass", disable=None, leave=False):
                trained = baum_welch.reestimate(trained, lessons, self.executor)
            sizes = f"{trained.hmms.states} states, {trained.mixtures.first_component[-1]} components"
            self.say(f"{name}: {sizes}, {trained.log_likelihood:.2f} nats a step")
            return trained

        return self.once(name, make)

    def grow(
        self, name: str, model: Acoustics, lessons: Sequence[Lesson], most: int, passes: int = 2
    ) -> Acoustics:
        """Mixtures of the recipe's kind, doubled up to `most` components, with new graphs at each size."""
        family = model.family
        if self.recipe.emissions != "diagonal" and not isinstance(family, Btbns):
            family = self.family(np.concatenate([example.observations for example in sample(lessons)]))
        for size in sorted({min(2**power, most) for power in range(1, most.bit_length() + 1)}):
            refitted = self.once(
                f"{name} {size} refitted", partial(self._refit, model, family, lessons, size)
            )
            model = self.reestimate(f"{name} {size}", refitted, lessons, passes)
        return model

    def family(self, observations: np.ndarray) -> Family:
        recipe = self.recipe
        if recipe.emissions != "btbn":
            return Gaussians.for_data(observations, full=recipe.emissions == "full")
        if self.direct:  # the client has quantised already
            between = np.tile(
                np.arange(recipe.levels - 1, dtype=np.float32) + 0.5, (observations.shape[1], 1)
            )
            return Btbns(Quantiser(between), recipe.order)
        return Btbns(Quantiser.fit(observations, recipe.levels), recipe.order)

    def align(self, name: str, model: Acoustics, lessons: Sequence[Lesson]) -> Mapping[Path, Path]:
        """For each lesson's shard, the file of its utterances' states."""

        def make() -> dict[Path, Path]:
            written = in_order(
                self.executor, partial(baum_welch.write_alignments, model), baum_welch.groups(lessons)
            )
            return {shard: path for group in written for shard, path in group.items()}

        return self.once(name, make)

    def screen(self, model: Acoustics, lessons: Sequence[Lesson]) -> None:
        for problem in self.once("screening", lambda: screen(model, lessons, self.executor)):
            self.report(problem)

    def _refit(self, model: Acoustics, family: Family, lessons: Sequence[Lesson], most: int) -> Acoustics:
        is_pause = model.hmms.owners[:, 0] < len(model.hmms.pauses)
        limits = np.where(is_pause, self.recipe.pause_factor * most, most)
        sizes = np.clip(model.occupancy // STEPS_PER_COMPONENT, 1, limits).astype(int)
        return baum_welch.refit(
            model, family, baum_welch.sample_states(model, sizes, lessons, self.executor), sizes
        )


def spread(items: Sequence[Outcome], count: int) -> Sequence[Outcome]:
    """About `count` of them, from all over."""
    return items[:: max(1, len(items) // count)]


def sample(lessons: Sequence[Lesson]) -> list[Example]:
    return [example for lesson in spread(lessons, _SAMPLED_LESSONS) for example in lesson.load()]
