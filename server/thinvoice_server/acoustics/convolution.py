"""The kernel of a network's layer."""

import numpy as np
from numba import njit

from thinvoice_server.acoustics import lanes

SCALE_BITS = 24


@njit(cache=True, nogil=True)
def convolve(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, scale: np.ndarray, stride: int, lowest: int
) -> np.ndarray:
    """int16 (steps, outputs) from int16 (frames, inputs). A window of frames is one stretch of memory.

    Four steps by three outputs at a time keep their sums in registers; a tile that overhangs the edge
    repeats its last step or output.
    """
    width, taps, _ = weights.shape
    steps = max(0, (len(inputs) - taps) // stride + 1)
    sums = np.empty((steps, width), np.int32)
    x, w = inputs.reshape(-1), weights.reshape(-1)
    length, hop = taps * inputs.shape[1], stride * inputs.shape[1]
    whole = length - length % lanes.PRODUCTS
    for t in range(0, steps, 4):
        ts = t, min(t + 1, steps - 1), min(t + 2, steps - 1), min(t + 3, steps - 1)
        windows = ts[0] * hop, ts[1] * hop, ts[2] * hop, ts[3] * hop
        for first in range(0, width, 3):
            second, third = min(first + 1, width - 1), min(first + 2, width - 1)
            a = b = c = (lanes.no_sums(), lanes.no_sums(), lanes.no_sums(), lanes.no_sums())
            for k in range(0, whole, lanes.PRODUCTS):
                a = _add_products(a, x, windows, k, w, first * length + k)
                b = _add_products(b, x, windows, k, w, second * length + k)
                c = _add_products(c, x, windows, k, w, third * length + k)
            _store_totals(a, sums, ts, first)
            _store_totals(b, sums, ts, second)
            _store_totals(c, sums, ts, third)
    rest = np.ascontiguousarray(weights.reshape(width, length)[:, whole:].T)
    outputs = np.empty((steps, width), np.int16)
    for t in range(steps):
        for k in range(len(rest)):
            value = x[t * hop + whole + k]
            for output in range(width):
                sums[t, output] += value * rest[k, output]
        for output in range(width):
            scaled = (sums[t, output] + bias[output]) * scale[output] + (1 << SCALE_BITS - 1) >> SCALE_BITS
            outputs[t, output] = min(max(scaled, lowest), 32767)
    return outputs


@njit(cache=True, nogil=True, forceinline=True)
def _add_products(sums: tuple, x: np.ndarray, windows: tuple, k: int, w: np.ndarray, row: int) -> tuple:
    return (
        lanes.add_products(sums[0], x, windows[0] + k, w, row),
        lanes.add_products(sums[1], x, windows[1] + k, w, row),
        lanes.add_products(sums[2], x, windows[2] + k, w, row),
        lanes.add_products(sums[3], x, windows[3] + k, w, row),
    )


@njit(cache=True, nogil=True, forceinline=True)
def _store_totals(sums: tuple, into: np.ndarray, steps: tuple, output: int) -> None:
    into[steps[0], output], into[steps[1], output] = lanes.total(sums[0]), lanes.total(sums[1])
    into[steps[2], output], into[steps[3], output] = lanes.total(sums[2]), lanes.total(sums[3])
