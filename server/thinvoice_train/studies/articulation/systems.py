"""The systems that are compared. Each part is trained when first needed, and kept in the study's folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from thinvoice_server.acoustics.dbn import Dbn
from thinvoice_server.acoustics.evidence import FIRST_VALUE, Product, value_costs
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.model import Model
from thinvoice_train import checkpoints
from thinvoice_train.acoustics.baum_welch import by_state
from thinvoice_train.acoustics.btbn import Btbns
from thinvoice_train.acoustics.emissions import Emissions, all_costs
from thinvoice_train.acoustics.gaussians import Gaussians
from thinvoice_train.acoustics.mixtures import Family
from thinvoice_train.articulation import observation
from thinvoice_train.articulation.structures import MANUAL, Edge
from thinvoice_train.articulation.training import LEVELS, with_every_phone
from thinvoice_train.articulation.transitions import (
    SIZES,
    conditional_table,
    estimate_dbn,
    joint_states,
    to_costs,
)
from thinvoice_train.network.targets import BOTTLENECK
from thinvoice_train.phonetics import values_of_state
from thinvoice_train.studies.articulation.combinations import Combinations
from thinvoice_train.studies.articulation.embedded import realign
from thinvoice_train.studies.articulation.material import Speech
from thinvoice_train.studies.articulation.phones import PhoneLoop, phone_states

Outcome = TypeVar("Outcome")
Kind = Literal["Gaussian", "BTBN"]

EMBEDDED_PASSES = 2


class System(NamedTuple):
    observe: Callable[[Speech], np.ndarray]
    search: Callable[[np.ndarray], np.ndarray]
    """From those costs to labels (steps, 6)."""


class Joint(NamedTuple):
    """A network with its observation model."""

    dbn: Dbn
    observe: Callable[[Speech], np.ndarray]
    product: Product

    def search(self, costs: np.ndarray) -> np.ndarray:
        return self.dbn.values[self.dbn.viterbi(self.product(costs))]


@dataclass(frozen=True)
class Workshop:
    model: Model
    speech: Sequence[Speech]
    folder: Path

    def independent(self, kind: Kind) -> System:
        """Six HMMs side by side."""
        chains = [estimate_chain(self.labels, feature) for feature in range(len(SIZES))]
        products = [_each_alone(first, size) for first, size in zip(FIRST_VALUE, SIZES, strict=False)]

        def search(costs: np.ndarray) -> np.ndarray:
            pairs = zip(chains, products, strict=True)
            return np.column_stack([chain.viterbi(product(costs)) for chain, product in pairs])

        return System(_observer(self._factored(kind)), search)

    def dependent(self, kind: Kind, edges: Sequence[Edge] = MANUAL) -> Joint:
        dbn = self._dbn(self.labels, edges)
        return Joint(dbn, _observer(self._factored(kind)), Product.plain(dbn.values))

    def calibrated(self, kind: Kind) -> Joint:
        return self._calibrate(kind, self.dependent(kind), self.labels)

    def combinations(self, kind: Kind) -> Joint:
        return self._with_combinations(kind, kind, self._factored(kind), self.labels)

    def embedded(self, kind: Kind) -> Joint:
        mixtures, labels = self._embedded(kind)
        dbn = self._dbn(labels)
        joint = Joint(dbn, _observer(mixtures), Product.plain(dbn.values))
        return self._calibrate(f"{kind} embedded", joint, labels)

    def embedded_combinations(self, kind: Kind) -> Joint:
        return self._with_combinations(f"{kind} embedded", kind, *self._embedded(kind))

    def network_alone(self) -> System:
        """Each feature's likeliest value, step by step."""

        def choose(costs: np.ndarray) -> np.ndarray:
            return np.column_stack(
                [each.argmin(axis=1) for each in np.split(costs, FIRST_VALUE[1:-1], axis=1)]
            )

        return System(lambda speech: value_costs(speech.observations, None), choose)

    def served(self) -> Joint:
        served = self.model.articulation
        assert served is not None
        return Joint(served.dbn, lambda each: value_costs(each.observations, served.mixtures), served.product)

    def with_phones(self, joint: Joint, frames_a_step: int = 1) -> System:
        """The phone loop's values. For finer times it can search each frame, on evidence interpolated."""
        dbn = self.phone_loop.dbn(1)

        def search(evidence: np.ndarray) -> np.ndarray:
            rise = np.diff(evidence, axis=0, append=evidence[-1:])
            between = [evidence + rise * frame // frames_a_step for frame in range(frames_a_step)]
            return dbn.values[dbn.viterbi(np.stack(between, axis=1).reshape(-1, dbn.states))]

        return System(self.phone_evidence(joint), search)

    def phone_evidence(self, joint: Joint) -> Callable[[Speech], np.ndarray]:
        """For each state of the phone loop, that of the joint state with its values."""
        states = joint_states(joint.dbn, self.phone_loop.dbn(1).values)
        return lambda speech: joint.product(joint.observe(speech))[:, states]

    def monophone_evidence(self, kind: Kind) -> Callable[[Speech], np.ndarray]:
        """A mixture for each of a phone's three states, on the paper's features."""
        states = len(self.phone_loop.moves)

        def train() -> Emissions:
            samples = by_state(self._dynamics, np.concatenate(self._phone_paths), states)
            return observation.grow_mixtures(self._family(kind), samples, observation.COMPONENTS)

        observe = _observer(self._once(f"{kind} monophones", train))
        return lambda speech: _each_alone(0, states)(observe(speech))

    def bottleneck_monophone_evidence(self) -> Callable[[Speech], np.ndarray]:
        """The same with BTBN mixtures over the time-delay network's bottleneck."""
        heard = [replace(each, dynamics=each.observations[:, :BOTTLENECK]) for each in self.speech]
        (folder := self.folder / "bottleneck").mkdir(exist_ok=True)
        evidence = Workshop(self.model, heard, folder).monophone_evidence("BTBN")
        return lambda speech: evidence(replace(speech, dynamics=speech.observations))

    @cached_property
    def phone_loop(self) -> PhoneLoop:
        return PhoneLoop.train(self.model.hmms.units, self._phone_paths)

    @cached_property
    def values_of_state(self) -> np.ndarray:
        return values_of_state(self.model.hmms).astype(np.uint8)

    @cached_property
    def labels(self) -> np.ndarray:
        """Canonical: the features change together, with the phones."""
        return np.concatenate([self.values_of_state[each.states] for each in self.speech])

    @cached_property
    def _dynamics(self) -> np.ndarray:
        return np.concatenate([each.dynamics for each in self.speech])

    @cached_property
    def _phone_paths(self) -> list[np.ndarray]:
        return [phone_states(self.model.hmms, each.states) for each in self.speech]

    def _dbn(self, labels: np.ndarray, edges: Sequence[Edge] = MANUAL) -> Dbn:
        return estimate_dbn(with_every_phone(labels, self.model.hmms), edges)

    def _family(self, kind: Kind) -> Family:
        sample = observation.thinned(self._dynamics, 100_000)
        return Gaussians.for_data(sample) if kind == "Gaussian" else Btbns(Quantiser.fit(sample, LEVELS))

    def _factored(self, kind: Kind) -> Emissions:
        return self._once(
            kind, lambda: observation.value_mixtures(self._family(kind), self._dynamics, self.labels)
        )

    def _embedded(self, kind: Kind) -> tuple[Emissions, np.ndarray]:
        def train() -> tuple[Emissions, np.ndarray]:
            mixtures = self._factored(kind)
            for _ in range(EMBEDDED_PASSES):
                observe = _observer(mixtures)
                moved = [realign(self.values_of_state[each.states], observe(each)) for each in self.speech]
                labels = np.concatenate(moved)
                mixtures = observation.value_mixtures(self._family(kind), self._dynamics, labels)
            return mixtures, labels

        return self._once(f"{kind} embedded", train)

    def _with_combinations(self, name: str, kind: Kind, factored: Emissions, labels: np.ndarray) -> Joint:
        dbn, name = self._dbn(labels), f"{name} combinations"
        own = self._once(
            name, lambda: Combinations.train(self._family(kind), factored, dbn, self._dynamics, labels)
        )
        return self._calibrate(
            name, Joint(dbn, lambda each: own.costs(each.dynamics), own.product(dbn)), labels
        )

    def _calibrate(self, name: str, joint: Joint, labels: np.ndarray) -> Joint:
        def fit() -> Product:
            thin = partial(observation.thinned, most=observation.CALIBRATION_STEPS)
            sample = Speech("", thin(self._dynamics), np.empty(0), np.empty(0))
            return observation.calibrate(
                joint.product, joint.observe(sample), joint_states(joint.dbn, thin(labels))
            )

        return joint._replace(product=self._once(f"{name} calibration", fit))

    def _once(self, name: str, compute: Callable[[], Outcome]) -> Outcome:
        return checkpoints.once(self.folder / f"{name}.step", compute)


def estimate_chain(labels: np.ndarray, feature: int) -> Dbn:
    """One feature on its own, which is an HMM. The other features' values are left at zero."""
    size = SIZES[feature]
    values = np.zeros((size, len(SIZES)), np.uint8)
    values[:, feature] = range(size)
    table = conditional_table(labels[:, feature], size, np.zeros(len(labels), int), 1)
    return Dbn(np.zeros((len(SIZES), len(SIZES)), bool), values, to_costs(table[:, 0]))


def _observer(mixtures: Emissions) -> Callable[[Speech], np.ndarray]:
    return lambda speech: all_costs(mixtures, speech.dynamics)


def _each_alone(first: int, count: int) -> Product:
    """For states that each take one cost."""
    return Product(np.arange(first, first + count, dtype=np.int32)[:, None], np.zeros(count, np.int32))
