"""The steps that recipes are made of. Each is done once: its outcome is kept in the run's folder."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from tqdm import tqdm

from thinvoice_server.acoustics.hmm import HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_train import checkpoints
from thinvoice_train.acoustics import baum_welch
from thinvoice_train.acoustics.baum_welch import Acoustics
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.acoustics.lessons import Example, Lesson, LessonPlan
from thinvoice_train.acoustics.mixtures import Family
from thinvoice_train.acoustics.screening import screen
from thinvoice_train.corpora import Report, vocabulary
from thinvoice_train.recipes.material import Material, spread
from thinvoice_train.recipes.recipe import Recipe
from thinvoice_train.shards import Shard
from thinvoice_train.workers import in_order

Outcome = TypeVar("Outcome")

STEPS_PER_COMPONENT = 120
PAUSE_FACTOR = 12
"""A pause holds every kind of noise, so its states get this many times the components."""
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

    @classmethod
    def start(
        cls, material: Material, recipe: Recipe, pronouncer: Pronouncer, cache: Path, executor: Executor,
        say: Callable[[str], None], report: Report,
    ) -> Self:  # fmt: skip
        """The run's folder is named by all that shapes the acoustic model, so its steps cannot be stale."""
        spoken = {word: pronouncer(word) for word in vocabulary(material.training)}
        settings = replace(recipe, noise=None, lexicon=None, texts=(), arpa=None)
        lender = recipe.borrows_network and Model.load().id
        folder = cache.absolute() / f"run-{checkpoints.digest(settings, material.digest(), spoken, lender)}"
        folder.mkdir(parents=True, exist_ok=True)
        # A word that only held-out speakers say gets no word model.
        pronouncer = (
            Pronouncer(Lexicon(spoken)) if recipe.units == "words" else replace(pronouncer, extra=spoken)
        )
        return cls(
            recipe,
            folder,
            executor,
            frozenset(each.id for each in material.training),
            pronouncer,
            say,
            report,
        )

    def once(self, name: str, compute: Callable[[], Outcome]) -> Outcome:
        return checkpoints.once(self.folder / f"{name}.step", compute)

    def lessons(self, name: str, shards: Sequence[Shard], network: Network, hmms: HmmSet) -> list[Lesson]:
        def plan(index: int, shard: Shard) -> LessonPlan:
            utterances = [each for each in shard.utterances if each.id in self.wanted]
            spellings = {word: hmms.spell(word, self.pronouncer(word)) for word in vocabulary(utterances)}
            wanted = frozenset(each.id for each in utterances)
            return LessonPlan(self.folder / f"{name}-{index}.lesson", shard, wanted, spellings, hmms, network)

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
        self, name: str, model: Acoustics, lessons: Sequence[Lesson], most: int, *, passes: int = 2,
        family: Family | None = None, pause_factor: int = PAUSE_FACTOR,
    ) -> Acoustics:  # fmt: skip
        """Mixtures doubled up to `most` components, with new graphs at each size. By default they are BTBNs."""
        family = family or (
            model.family if isinstance(model.family, Btbns) else self.btbns(observed(lessons))
        )
        for size in sorted({min(2**power, most) for power in range(1, most.bit_length() + 1)}):
            limits = np.where(model.hmms.is_pause, pause_factor * size, size)
            refitted = self.once(
                f"{name} {size} refitted", partial(self._refit, model, family, lessons, limits)
            )
            model = self.reestimate(f"{name} {size}", refitted, lessons, passes)
        return model

    def btbns(self, observations: np.ndarray) -> Btbns:
        recipe = self.recipe
        if recipe.profile == "direct":  # the client has quantised already
            between = np.arange(recipe.levels - 1, dtype=np.float32) + 0.5
            return Btbns(Quantiser(np.tile(between, (observations.shape[1], 1))), recipe.order)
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

    def _refit(
        self, model: Acoustics, family: Family, lessons: Sequence[Lesson], limits: np.ndarray
    ) -> Acoustics:
        sizes = np.clip(model.occupancy // STEPS_PER_COMPONENT, 1, limits).astype(int)
        return baum_welch.refit(
            model, family, baum_welch.sample_states(model, sizes, lessons, self.executor), sizes
        )


def sample(lessons: Sequence[Lesson]) -> list[Example]:
    return [example for lesson in spread(lessons, _SAMPLED_LESSONS) for example in lesson.load()]


def observed(lessons: Sequence[Lesson]) -> np.ndarray:
    """The observations of a `sample`."""
    return np.concatenate([example.observations for example in sample(lessons)])
