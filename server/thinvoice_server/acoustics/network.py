"""From a run of static features to what the HMM states observe: convolutions over time, in integers.

Velocities and accelerations are one such layer; a trained time-delay network is a dozen. An output depends
on a fixed window of frames and on nothing else, so a stream resumes exactly when that window is replayed.
Beyond the ends of a run the window is filled from the first and last frame.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from thinvoice_server.acoustics.convolution import SCALE_BITS, convolve
from thinvoice_server.tensors import check_array, check_range, frozen
from thinvoice_shared.errors import ModelError
from thinvoice_shared.frames import Frames

WIDEST_WINDOW: Frames = 400
_SETTINGS = ("left_context", "steps_per_output", "edge_drop")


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
        return convolve(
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
    edge_drop: int = 0
    """Zero repeats a run's end frames. Otherwise a flat spectrum follows, this much quieter, in the statics'
    fixed point: a wide window would take a repeated vowel for steady noise, and lose a word that was cut tight."""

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

    def before(self, first: np.ndarray) -> np.ndarray:
        """What fills the window before a run's first frame (1, inputs)."""
        return beyond(first, self.edge_drop).repeat(self.left_context, axis=0)

    def after(self, last: np.ndarray) -> np.ndarray:
        return beyond(last, self.edge_drop).repeat(self.geometry[0] - 1 - self.left_context, axis=0)

    def narrowed(self, dimensions: int) -> "Network":
        """The same, with only the first `dimensions` of each observation."""
        *blocks, last = self.blocks
        *layers, final = last.layers
        kept = np.arange(len(final.bias)) % self.dimensions < dimensions
        final = replace(final, weights=final.weights[kept], bias=final.bias[kept], scale=final.scale[kept])
        return replace(self, blocks=(*blocks, Block((*layers, final))))

    def describe(self) -> dict[str, Any]:
        blocks = [
            {
                "bypass": block.bypass,
                "layers": [{"stride": x.stride, "rectified": x.rectified} for x in block.layers],
            }
            for block in self.blocks
        ]
        sizes = {name: getattr(self, name) for name in ("inputs", *_SETTINGS)}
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
        network = cls(inputs, tuple(blocks), **{name: int(description[name]) for name in _SETTINGS})
        check_range("the network's edge drop", np.array(network.edge_drop), 0, 32767)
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
            parts.insert(0, network.before(statics[:1]))
        if len(statics):
            self._latest = statics[-1:]
        if last:
            parts.append(network.after(self._latest))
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


def beyond(end: np.ndarray, edge_drop: int) -> np.ndarray:
    """What stands outside a run, given its end frame (1, inputs). The energy is the last static."""
    if not edge_drop:
        return end
    quiet = np.zeros_like(end)
    quiet[:, -1] = np.maximum(end[:, -1].astype(int) - edge_drop, -32767)
    return quiet


def _chain(stages: list[tuple[int, int]]) -> tuple[int, int]:
    """The (window, stride) of convolutions in a row, from each one's own."""
    window = stride = 1
    for taps, step in stages:
        window += (taps - 1) * stride
        stride *= step
    return window, stride
