"""The articulatory network's part in decoding.

It follows the six features with no words to obey. Each tied state stands for one of its joint states, so a
path of the word search can be held against that free choice. The difference is its *misfit*.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.dbn import Dbn
from thinvoice_server.acoustics.evidence import VALUES, Product, value_costs
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.tensors import check_array, check_range
from thinvoice_shared.errors import ModelError
from thinvoice_shared.frames import Frames
from thinvoice_shared.results import Gesture

WORST_MISFIT = 12 * COST_PER_NAT
"""For one step, so that a click does not condemn a word."""
_STEPS_BETWEEN_SETTLING = 256
_SILENCE = 0


@dataclass(frozen=True, eq=False)
class Articulation:
    dbn: Dbn
    product: Product
    mixtures: BtbnMixtures | None
    """One for each value of each feature, or None to take the network's logits."""
    gesture_of_state: np.ndarray
    """int32 (tied states,): the joint state of each."""

    def evidence(self, observations: np.ndarray) -> np.ndarray:
        return self.product(value_costs(observations, self.mixtures))

    def tracker(self, step: Frames) -> "Tracker":
        return Tracker(self, step)

    def tensors(self) -> dict[str, np.ndarray]:
        mixtures = self.mixtures.tensors() if self.mixtures else {}
        return self.dbn.tensors() | self.product.tensors() | mixtures | {"gestures": self.gesture_of_state}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray], states: int, dimensions: int) -> "Articulation":
        """For a model with this many tied states, whose observations have this many dimensions."""
        dbn = Dbn.from_tensors(tensors)
        check_array("gestures", tensors["gestures"], np.int32, (states,))
        check_range("gestures", tensors["gestures"], 0, dbn.states - 1)
        mixtures = BtbnMixtures.from_tensors(tensors) if "tables" in tensors else None
        if mixtures:
            check_array("first_component", mixtures.first_component, np.int32, (VALUES + 1,))
        if (mixtures.quantiser.dimensions if mixtures else VALUES) > dimensions:
            raise ModelError("its articulatory network does not fit its observations")
        return cls(dbn, Product.from_tensors(tensors, dbn.values), mixtures, tensors["gestures"])


class Tracker:
    """The network's search through one utterance.

    Scores are held only until the paths to all states agree; then the one path takes their place.
    """

    def __init__(self, articulation: Articulation, step: Frames) -> None:
        self._articulation, self._dbn, self._step = articulation, articulation.dbn, step
        self._settled: list[tuple[Frames, np.ndarray]] = []
        """Pieces of the path, each with its first frame."""
        self._last: np.ndarray
        self._restart(0)

    def feed(self, frame: Frames, observations: np.ndarray) -> np.ndarray:
        """int32 misfits (steps, states) for the steps from `frame` on. If it jumps, silence came between."""
        if frame != self._held_from + self._held_steps * self._step:
            self._settled.append((self._held_from, self._dbn.trace(np.concatenate(self._held))))
            self._restart(frame)
        elif self._held_steps >= self._settle_at:
            self._settle()
        evidence = self._articulation.evidence(observations)
        scores, increments = self._dbn.advance(self._last, evidence)
        if len(scores):
            self._held.append(scores)
            self._held_steps += len(scores)
            self._last = scores[-1]
        return np.minimum(evidence - increments[:, None], WORST_MISFIT)

    def tracks(self, until: Frames) -> dict[str, tuple[Gesture, ...]]:
        """From the first frame fed up to `until`, which may cut the latest feed short, but no earlier one."""
        steps = max(0, -((self._held_from - until) // self._step))
        pieces = [*self._settled, (self._held_from, self._dbn.trace(np.concatenate(self._held)[:steps]))]
        starts, values = [np.empty(0, np.int64)], [self._dbn.values[:0]]
        for frame, path in pieces:
            if len(path):  # silence follows each piece, until the next one starts
                starts.append(frame + self._step * np.arange(len(path) + 1))
                values.append(self._dbn.values[np.append(path, _SILENCE)])
        return _gestures(np.concatenate(starts), np.concatenate(values), until)

    def _restart(self, frame: Frames) -> None:
        self._last = self._dbn.start
        self._hold(frame, np.empty((0, self._dbn.states), np.int16))

    def _hold(self, frame: Frames, scores: np.ndarray) -> None:
        self._held, self._held_from, self._held_steps = [scores], frame, len(scores)
        self._settle_at = 2 * len(scores) + _STEPS_BETWEEN_SETTLING

    def _settle(self) -> None:
        scores = np.concatenate(self._held)
        paths = np.array([self._dbn.trace(scores, last) for last in range(self._dbn.states)])
        agreed = int((paths[:, :-1] == paths[0, :-1]).all(axis=0).sum())
        self._settled.append((self._held_from, paths[0, :agreed].copy()))
        self._hold(self._held_from + agreed * self._step, scores[agreed:].copy())


def _gestures(starts: np.ndarray, values: np.ndarray, until: Frames) -> dict[str, tuple[Gesture, ...]]:
    """Each row of `values` holds from its start to that of the next, which may leave it no time."""
    later = np.minimum.accumulate(np.append(starts, until)[::-1])[::-1]
    lasts = starts < later[1:]
    starts, values = starts[lasts], values[lasts]
    tracks = {}
    for column, (feature, names) in zip(values.T.astype(int), FEATURES.items(), strict=True):
        changes = np.flatnonzero(np.diff(column, prepend=-1))
        bounds = [*starts[changes].tolist(), until]
        tracks[feature] = tuple(map(Gesture, bounds, bounds[1:], (names[each] for each in column[changes])))
    return tracks
