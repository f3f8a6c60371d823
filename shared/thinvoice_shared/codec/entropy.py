"""The entropy code: a frame count, then a grid of small signed integers, in one range-coded number.

The grid is coded row by row. Large values keep company, so a linear predictor estimates each value's
magnitude from the `neighbourhood` of those before it. The estimate picks one of a few fixed distributions,
the value's *context*. Nothing adapts across packets, so each payload decodes alone.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from thinvoice_shared import jit
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames

Integers: TypeAlias = NDArray[np.int64]

PACKET_FRAMES = 48
MAX_VALUE = 127
NEIGHBOURS = 8

PROBABILITY_BITS = 16
WEIGHT_BITS = 14
ESTIMATE_BITS = 7
MAX_ESTIMATE = 4095

_FULL_RANGE = 1 << 40
_LEAST_RANGE = 1 << 32


class Distributions(NamedTuple):
    """The fixed distributions of the symbols 0, 1, 2, 3, 4…, which stand for the values 0, -1, 1, -2, 2…"""

    context: Integers
    """(MAX_ESTIMATE + 1,) The context of each estimate."""
    cumulative: Integers
    """(contexts, 2 MAX_VALUE + 2) The sum of the frequencies of all lower symbols."""

    @classmethod
    def of(cls, edges: Integers, frequencies: Integers) -> "Distributions":
        """From the estimates at which contexts begin, and each context's frequency of each magnitude."""
        by_symbol = frequencies.repeat(2, axis=1)
        by_symbol[:, 0] = 0
        return cls(
            np.searchsorted(edges, np.arange(MAX_ESTIMATE + 1), side="right"), by_symbol.cumsum(axis=1)
        )


def neighbourhood(values: Integers) -> Integers:
    """What is known on reaching each value: (..., rows, columns) to (..., rows, columns, NEIGHBOURS).

    The first row holds levels, not changes. Its size says little of the rest, so it counts as zero.
    """
    size = np.abs(values)
    size[..., 0, :] = 0
    left = size.cumsum(axis=-1) - size
    above = size.cumsum(axis=-2) - size
    known = np.zeros((*size.shape, NEIGHBOURS), np.int64)
    known[..., 0] = 1
    known[..., 1:, :, 1] = size[..., :-1, :]
    known[..., 2:, :, 2] = size[..., :-2, :]
    known[..., 3] = above
    known[..., 1:, 4] = size[..., :-1]
    known[..., 5] = left
    known[..., 1:, :, 6] = size[..., :-1, :].sum(axis=-1, keepdims=True)
    known[..., 7] = above.sum(axis=-1, keepdims=True)
    return known


def estimates(values: Integers, weights: Integers) -> Integers:
    """The expected magnitude of each value, in units of 2^-ESTIMATE_BITS."""
    weighted = np.einsum("...n,...n->...", neighbourhood(values), weights)
    return np.minimum(np.maximum(weighted >> (WEIGHT_BITS - ESTIMATE_BITS), 0), MAX_ESTIMATE)


def frame_count(payload: bytes) -> Frames:
    """A first byte below 47 is a short packet's count less one. Full packets share all other values."""
    if not payload:
        raise InputError("a packet of speech has an empty payload")
    return min(payload[0] + 1, PACKET_FRAMES)


@jit.helper
def _first_interval(frames: int) -> tuple[int, int]:
    """The start and the width of what is left of the range after the frame count."""
    start = (frames - 1) << 32
    return start, (_FULL_RANGE - start if frames == PACKET_FRAMES else _LEAST_RANGE)


def encode(frames: Frames, values: Integers, weights: Integers, distributions: Distributions) -> bytes:
    """Code `values` (rows, columns), given each one's `weights` (rows, columns, NEIGHBOURS)."""
    contexts = distributions.context[estimates(values, weights)].ravel()
    symbols = (2 * np.abs(values) - (values < 0)).ravel()
    starts = distributions.cumulative[contexts, symbols]
    frequencies = distributions.cumulative[contexts, symbols + 1] - starts

    payload = np.zeros(2 * len(symbols) + 2, np.uint8)
    return payload[: _encode(frames, jit.sequence(starts), jit.sequence(frequencies), payload)].tobytes()


@jit.kernel
def _encode(
    frames: int, starts: Sequence[int], frequencies: Sequence[int], payload: NDArray[np.uint8]
) -> int:
    """Fill `payload`, and give its length. `low` holds the five bytes of the code that may still change."""
    low, width = _first_interval(frames)
    length = 0
    for index in range(len(starts)):
        unit = width >> PROBABILITY_BITS
        low += unit * starts[index]
        width = unit * frequencies[index]
        while width < _LEAST_RANGE:
            _put(payload, length, low >> 32)
            low, width, length = (low % _LEAST_RANGE) << 8, width << 8, length + 1
    round_number = -(-low // _FULL_RANGE)  # the decoder supplies zeros, so one inside the range saves a byte
    if length and round_number * _FULL_RANGE < low + width:
        _put(payload, length, round_number << 8)
        return length
    _put(payload, length, -(-low // _LEAST_RANGE))
    return length + 1


@jit.helper
def _put(payload: NDArray[np.uint8], index: int, value: int) -> None:
    """What does not fit in the byte is carried into those before it."""
    payload[index] = value & 255
    while value > 255:
        index -= 1
        value = (value >> 8) + int(payload[index])
        payload[index] = value & 255


def decode(payload: bytes, weights: Integers, distributions: Distributions) -> Integers:
    """The grid that `encode` was given. Bytes that it could not have written are refused."""
    values = np.empty(weights.shape[:2], np.int64)
    if not _decode(np.frombuffer(payload, np.uint8), frame_count(payload), weights, *distributions, values):
        raise InputError(f"a payload of {len(payload)} bytes is damaged, or was coded with another profile")
    return values


@jit.helper
def _byte(payload: NDArray[np.uint8], index: int) -> int:
    return np.int64(payload[index]) if index < len(payload) else 0  # type: ignore[return-value]


@jit.kernel
def _decode(
    payload: NDArray[np.uint8],
    frames: int,
    weights: Integers,
    context: Integers,
    cumulative: Integers,
    values: Integers,
) -> bool:
    """Fill `values` (rows, columns), keeping the sums of `neighbourhood` as it goes. False if damaged."""
    rows, columns = values.shape
    low, width = _first_interval(frames)
    code = 0
    for index in range(5):
        code = (code << 8) | _byte(payload, index)
    code -= low
    length = 1

    above = np.zeros(columns, np.int64)
    last_row = all_rows = 0
    for row in range(rows):
        left = size = 0
        for column in range(columns):
            weight = weights[row, column]
            weighted = weight[0] + weight[3] * above[column] + weight[4] * size + weight[5] * left
            weighted += weight[6] * last_row + weight[7] * all_rows
            if row > 1:
                weighted += weight[1] * abs(values[row - 1, column])
            if row > 2:
                weighted += weight[2] * abs(values[row - 2, column])
            table = context[min(max(weighted >> (WEIGHT_BITS - ESTIMATE_BITS), 0), MAX_ESTIMATE)]

            unit = width >> PROBABILITY_BITS
            if code >= unit << PROBABILITY_BITS:
                return False
            symbol = 0
            while code >= unit * cumulative[table, symbol + 1]:
                symbol += 1
            code -= unit * cumulative[table, symbol]
            width = unit * (cumulative[table, symbol + 1] - cumulative[table, symbol])
            while width < _LEAST_RANGE:
                code = (code << 8) | _byte(payload, length + 4)
                width <<= 8
                length += 1

            values[row, column] = (symbol >> 1) ^ -(symbol & 1)
            if row > 0:
                size = (symbol + 1) >> 1
                above[column] += size
                left += size
        last_row = left
        all_rows += left
    if length != len(payload):
        return length == len(payload) + 1
    to_round_number = (-_byte(payload, length - 1) % 256) << 32
    return code < _LEAST_RANGE and (length == 1 or code + to_round_number >= width)
