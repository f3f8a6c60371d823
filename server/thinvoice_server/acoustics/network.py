"""From a run of static features to what the HMM states observe: convolutions over time, in integers.

Velocities and accelerations are one such layer; a trained time-delay network is a dozen. An output depends
on a fixed window of frames and on nothing else, so a stream resumes exactly when that window is replayed.
At the ends of a run the first and last frame are repeated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit

from thinvoice_server.tensors import check_array, check_range, frozen
from thinvoice_shared.errors import ModelError
from thinvoice_shared.frames import Frames

SCALE_BITS = 24
WIDEST_WINDOW: Frames = 400


@dataclass(frozen=True)
class Layer:
    """y[t] = (weights · x[t × stride : t × stride + taps] + bias) × scale / 2²⁴, rounded and clipped."""

    weights: np.ndarray
    """int8 (outputs, taps, inputs)"""
    bias: np.ndarray
    """int32 (outputs,)"""
    scale: np.ndarray
    """int32 (outputs,)"""
    stride: int = 1
    rectified: bool = False

    @classmethod
    def rounded(
        cls, weights: np.ndarray, bias: np.ndarray, stride: int = 1, *, rectified: bool = False
    ) -> "Layer":
        """The nearest layer to one with real weights."""
        unit = np.maximum(np.abs(weights).max(axis=(1, 2)), np.abs(bias) / 2**20) / 127 + 2.0**-SCALE_BITS
        return cls(
            np.rint(weights / unit[:, None, None]).astype(np.int8),
            np.rint(bias / unit).astype(np.int32),
            np.rint(unit * 2**SCALE_BITS).astype(np.int32),
            stride,
            rectified,
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        lowest = 0 if self.rectified else -32767
        return _convolve(
            frozen(inputs), frozen(self.weights), frozen(self.bias), frozen(self.scale), self.stride, lowest
        )


@dataclass(frozen=True)
class Block:
    """Layers in a row. A residual block adds step `bypass` of each window to their output."""

    layers: tuple[Layer, ...]
    bypass: int | None = None

    @cached_property
    def geometry(self) -> tuple[int, int]:
        return _chain([(layer.weights.shape[1], layer.stride) for layer in self.layers])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs
        for layer in self.layers:
            outputs = layer(outputs)
        if self.bypass is not None:
            outputs += inputs[self.bypass : self.bypass + len(outputs)]
        return outputs


@dataclass(frozen=True)
class Network:
    """Blocks in a row. With none, the input passes unchanged."""

    inputs: int
    blocks: tuple[Block, ...] = ()
    left_context: Frames = 0
    """How much of its window lies before the frame that an output stands for."""
    steps_per_output: int = 1
    """An output holds this many observations side by side, so the search can run faster than the layers."""

    @cached_property
    def geometry(self) -> tuple[Frames, Frames]:
        return _chain([block.geometry for block in self.blocks])

    @property
    def step(self) -> Frames:
        """From one observation to the next."""
        return self.geometry[1] // self.steps_per_output

    @property
    def dimensions(self) -> int:
        return (len(self.blocks[-1].layers[-1].bias) if self.blocks else self.inputs) // self.steps_per_output

    def replay_from(self, frame: Frames) -> Frames:
        """The latest frame of a run that gives, as a new run's start, the same observations from `frame` on."""
        stride = self.geometry[1]
        return max(0, (frame // stride * stride - self.left_context) // stride * stride)

    def __call__(self, statics: np.ndarray) -> np.ndarray:
        """int16 (ceil(frames / step), dimensions) for a whole run."""
        return NetworkRun(self).feed(statics, last=True)

    def describe(self) -> dict[str, Any]:
        blocks = [
            {
                "bypass": block.bypass,
                "layers": [{"stride": x.stride, "rectified": x.rectified} for x in block.layers],
            }
            for block in self.blocks
        ]
        sizes = {name: getattr(self, name) for name in ("inputs", "left_context", "steps_per_output")}
        return sizes | {"blocks": blocks}

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{b}.{n}.{name}": getattr(layer, name)
            for b, block in enumerate(self.blocks)
            for n, layer in enumerate(block.layers)
            for name in ("weights", "bias", "scale")
        }

    @classmethod
    def from_tensors(cls, description: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> "Network":
        blocks = []
        width = inputs = int(description["inputs"])
        for b, described in enumerate(description["blocks"]):
            layers, block_width = [], width
            for n, settings in enumerate(described["layers"]):
                weights, bias, scale = (tensors[f"{b}.{n}.{name}"] for name in ("weights", "bias", "scale"))
                check_array("a layer's weights", weights, np.int8, (None, None, width))
                width, taps, _ = weights.shape
                check_array("a layer's bias", bias, np.int32, (width,))
                check_array("a layer's scale", scale, np.int32, (width,))
                check_range("a layer's stride", np.array(int(settings["stride"])), 1, taps)
                layers.append(
                    Layer(weights, bias, scale, int(settings["stride"]), bool(settings["rectified"]))
                )
            block = Block(tuple(layers), None if described["bypass"] is None else int(described["bypass"]))
            window, stride = block.geometry
            if not layers or (
                block.bypass is not None
                and not (0 <= block.bypass < window and stride == 1 and width == block_width)
            ):
                raise ModelError(f"block {b} of the network is empty, or its bypass does not fit")
            blocks.append(block)
        network = cls(
            inputs, tuple(blocks), int(description["left_context"]), int(description["steps_per_output"])
        )
        (window, stride), steps = network.geometry, network.steps_per_output
        if (
            not 0 <= network.left_context < window <= WIDEST_WINDOW
            or steps < 1
            or stride % steps
            or width % steps
        ):
            raise ModelError("the network's context or rate does not fit its layers")
        return network


class NetworkRun:
    """One unbroken run of frames through a network. Each block keeps the inputs that it will need again."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._waiting: list[np.ndarray | None] = [None] * len(network.blocks)
        self._latest = np.empty((0, network.inputs), np.int16)
        self._frames = 0
        self._steps = 0

    def feed(self, statics: np.ndarray, *, last: bool = False) -> np.ndarray:
        """The observations that `statics` completes; with `last`, all that remain."""
        network = self._network
        parts = [statics]
        if not self._frames:
            parts.insert(0, statics[:1].repeat(network.left_context, axis=0))
        if len(statics):
            self._latest = statics[-1:]
        if last:
            parts.append(self._latest.repeat(network.geometry[0] - 1 - network.left_context, axis=0))
        self._frames += len(statics)
        values = np.concatenate(parts)
        for index, block in enumerate(network.blocks):
            if (waiting := self._waiting[index]) is not None:
                values = np.concatenate((waiting, values))
            outputs = block(values)
            self._waiting[index] = values[len(outputs) * block.geometry[1] :].copy()
            values = outputs
        observations = values.reshape(-1, network.dimensions)[
            : -(-self._frames // network.step) - self._steps
        ]
        self._steps += len(observations)
        return observations


def _chain(stages: list[tuple[int, int]]) -> tuple[int, int]:
    """The (window, stride) of convolutions in a row, from each one's own."""
    window = stride = 1
    for taps, step in stages:
        window += (taps - 1) * stride
        stride *= step
    return window, stride


@njit(cache=True, nogil=True, inline="always")
def _add_products(sums: tuple, x: int, w0: int, w1: int, w2: int, w3: int) -> tuple:
    """Sums stay 32 bits wide, so that the compiler can use the processor's 16-bit dot products."""
    i32 = np.int32
    return i32(sums[0] + x * w0), i32(sums[1] + x * w1), i32(sums[2] + x * w2), i32(sums[3] + x * w3)


@njit(cache=True, nogil=True)
def _convolve(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, scale: np.ndarray, stride: int, lowest: int
) -> np.ndarray:
    """int16 (steps, outputs) from int16 (frames, inputs), in tiles of four steps by four outputs."""
    width, taps, _ = weights.shape
    steps = max(0, (len(inputs) - taps) // stride + 1)
    outputs = np.empty((steps, width), np.int16)
    x, w = inputs.reshape(-1), weights.reshape(-1)
    length, hop = taps * inputs.shape[1], stride * inputs.shape[1]
    zero = np.int32(0)
    for t in range(0, steps, 4):
        # A tile that overhangs the edge repeats its last row or column.
        ts = t, min(t + 1, steps - 1), min(t + 2, steps - 1), min(t + 3, steps - 1)
        x0, x1, x2, x3 = (
            np.uintp(ts[0] * hop),
            np.uintp(ts[1] * hop),
            np.uintp(ts[2] * hop),
            np.uintp(ts[3] * hop),
        )
        for o in range(0, width, 4):
            os = o, min(o + 1, width - 1), min(o + 2, width - 1), min(o + 3, width - 1)
            r0, r1 = np.uintp(os[0] * length), np.uintp(os[1] * length)
            r2, r3 = np.uintp(os[2] * length), np.uintp(os[3] * length)
            a = b = c = d = (zero, zero, zero, zero)
            for k in range(np.uintp(length)):
                w0, w1, w2, w3 = w[r0 + k], w[r1 + k], w[r2 + k], w[r3 + k]
                a = _add_products(a, x[x0 + k], w0, w1, w2, w3)
                b = _add_products(b, x[x1 + k], w0, w1, w2, w3)
                c = _add_products(c, x[x2 + k], w0, w1, w2, w3)
                d = _add_products(d, x[x3 + k], w0, w1, w2, w3)
            tile = a, b, c, d
            for i in range(4):
                for j in range(4):
                    total = (np.int64(tile[i][j]) + bias[os[j]]) * scale[os[j]]
                    rounded = (total + (1 << SCALE_BITS - 1)) >> SCALE_BITS
                    outputs[ts[i], os[j]] = min(max(rounded, lowest), 32767)
    return outputs
