"""A small network that tells speech from noise, by how the last half second stands out.

It judges a *step* of four frames at a time. Its *cues* are the levels of twelve bands in the latest steps,
and how those bands have ranged and fluctuated over two seconds. All are relative to the background, so
gain does not matter. Cues and weights are integers: sums are exact, and so the same for any chunking.
`thinvoice_train.speech_classifier` fits the weights.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from thinvoice.frontend import cepstrum
from thinvoice.frontend.features import Features, Floats
from thinvoice.frontend.framing import Delay
from thinvoice_shared.codec import STATICS
from thinvoice_shared.frames import Frames

STEP: Frames = 4
BANDS = 12
RECENT, MEMORY = 12, 64  # steps
CUE_SCALE = 64  # to the neper of power
WEIGHT_SCALE = 256
WEIGHTS = Path(__file__).with_suffix(".json")

# From the statics back to the log power of bands of equal width on the mel scale.
_COSINES = np.cos(np.pi * np.outer(np.arange(1, 13), np.arange(2 * BANDS) + 0.5) / (2 * BANDS)) * 2 / 23
_TO_BANDS = np.vstack([_COSINES.reshape(12, BANDS, 2).mean(axis=2), np.ones(BANDS)])
_TO_LEVELS = np.tile(_TO_BANDS.T, STEP) * CUE_SCALE / STEP


class Cues:
    """What the network is shown. The first step stands in for the past."""

    def __init__(self) -> None:
        self._levels: Delay | None = None

    def feed(self, features: Features) -> Floats:
        """A row for each step. `features` holds one or more whole steps."""
        new = np.rint(cepstrum.project(features.statics.reshape(-1, STEP * STATICS), _TO_LEVELS))
        self._levels = self._levels or Delay(MEMORY, BANDS, fill=new[0])
        levels = self._levels.extend(new)
        before, after = levels[:-1], levels[1:]
        rows = np.concatenate([after, np.floor((before + after) / 2), np.abs(after - before)], axis=1)
        # (steps, age, band) views, since with little audio a call costs more than the sums in it.
        step, item = rows.strides
        shape, strides = (3, len(new), MEMORY, BANDS), (BANDS * item, step, -step, item)
        past, smoothed, changes = np.ndarray(shape, float, rows, (MEMORY - 1) * step, strides)
        mean = np.floor(past.sum(axis=1, keepdims=True) / MEMORY)
        relative = np.concatenate([past[:, :RECENT], mean, past.max(axis=1, keepdims=True)], axis=1)
        relative -= smoothed.min(axis=1, keepdims=True)
        change = changes.sum(axis=1)
        flags = features.speech[STEP - 1 :: STEP, None] * CUE_SCALE
        return np.concatenate(
            [relative.reshape(len(new), -1), np.floor(change * (4 / MEMORY)), flags], axis=1
        )


def log_odds(cues: Floats) -> Floats:
    """Of speech, for each step."""
    for weights, biases in _layers()[:-1]:
        cues = np.maximum(np.floor((cues @ weights + biases) / WEIGHT_SCALE), 0)
    weights, biases = _layers()[-1]
    return (cues @ weights + biases)[:, 0] / (WEIGHT_SCALE * CUE_SCALE)


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    layers = json.loads(WEIGHTS.read_text(encoding="utf-8"))["layers"]
    return [(np.array(each["weights"], float), np.array(each["biases"], float)) for each in layers]
