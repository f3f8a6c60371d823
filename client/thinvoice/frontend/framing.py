"""Windows, delays and queues over a stream that arrives in pieces of any size."""

import numpy as np

from thinvoice.frontend.features import Floats


class Framer:
    """Cuts windows of `length` samples, `shift` apart. The first begins with `history` zeros."""

    def __init__(self, length: int, shift: int, history: int = 0) -> None:
        self._length, self._shift = length, shift
        self._pending = np.zeros(history)

    def feed(self, samples: Floats) -> Floats:
        """The windows that `samples` complete: an overlapping view of shape (windows, length)."""
        stream = np.concatenate([self._pending, samples])
        count = max(0, (len(stream) - self._length) // self._shift + 1)
        self._pending = stream[count * self._shift :].copy()
        strides = (self._shift * stream.itemsize, stream.itemsize)
        return np.ndarray((count, self._length), stream.dtype, stream, strides=strides)


class Delay:
    """Gives each row of a stream together with the `rows` before it, which start as `fill`."""

    def __init__(self, rows: int, columns: int, fill: float | Floats = 0.0) -> None:
        self._past = np.full((rows, columns), fill)

    def extend(self, new: Floats) -> Floats:
        """`new` with the past rows in front of it."""
        joined = np.concatenate([self._past, new])
        self._past = joined[len(new) :]
        return joined


class Queue:
    """Holds rows until the rest of their frame, which takes a longer path, has caught up."""

    def __init__(self, columns: int) -> None:
        self._rows = np.empty((0, columns))

    def put(self, rows: Floats) -> None:
        self._rows = np.concatenate([self._rows, rows])

    def take(self, count: int) -> Floats:
        taken, self._rows = self._rows[:count], self._rows[count:]
        return taken


def sliding(combine: np.ufunc, rows: np.ndarray, length: int) -> np.ndarray:
    """Combine every `length` consecutive rows, by doubling. A sum needs a power of two."""
    span = 1
    while span < length:
        step = min(span, length - span)
        rows = combine(rows[:-step], rows[step:])
        span += step
    return rows
