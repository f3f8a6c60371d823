"""Mixtures for whole combinations of values, backing off to the product where a combination is rare."""

from dataclasses import dataclass

import numpy as np

from thinvoice_server.acoustics.dbn import Dbn
from thinvoice_server.acoustics.evidence import VALUES, Product
from thinvoice_train.acoustics.emissions import Emissions, all_costs
from thinvoice_train.acoustics.mixtures import Family
from thinvoice_train.articulation.observation import COMPONENTS, STEPS_PER_COMPONENT, grow_mixtures
from thinvoice_train.articulation.transitions import joint_states

LEAST_STEPS = 2 * STEPS_PER_COMPONENT


@dataclass(frozen=True)
class Combinations:
    """A state's own mixture counts once for each feature, which puts it on the scale of the product."""

    factored: Emissions
    own: Emissions
    owners: np.ndarray
    """The joint state of each mixture in `own`."""

    @classmethod
    def train(
        cls, family: Family, factored: Emissions, dbn: Dbn, observations: np.ndarray, labels: np.ndarray
    ) -> "Combinations":
        states = joint_states(dbn, labels)
        counts = np.bincount(states)
        owners = np.flatnonzero(counts >= min(LEAST_STEPS, counts.max()))
        samples = [observations[states == state] for state in owners]
        return cls(factored, grow_mixtures(family, samples, COMPONENTS), owners)

    def costs(self, observations: np.ndarray) -> np.ndarray:
        """int16 (steps, 30 + owners)"""
        return np.hstack([all_costs(each, observations) for each in (self.factored, self.own)])

    def product(self, dbn: Dbn) -> Product:
        product = Product.plain(dbn.values)
        product.columns[self.owners] = VALUES + np.arange(len(self.owners))[:, None]
        return product
