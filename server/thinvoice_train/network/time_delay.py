"""The time-delay network in PyTorch, and its export to the integer copy that serves.

It has two tasks. Thirty outputs predict the values of the six articulatory features. A bottleneck, trained to
tell the tied states apart, becomes what the BTBN mixtures observe; in training it carries as much noise as
four-level quantising adds, so that it learns to survive that.

    13 statics ─▶ two strided layers ─▶ residual blocks ─▶ hidden layer ─▶ bottleneck ─▶ (tied states)
    every 10 ms                         every 40 ms                     └▶ articulation      both every 20 ms

No layer pads its input, so the integer copy computes the same windows.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from thinvoice_server.acoustics.evidence import LOGIT_UNIT, VALUES
from thinvoice_server.acoustics.network import Block, Layer, Network
from thinvoice_shared.codec import STATICS
from thinvoice_train.network.pieces import EDGE_DROP
from thinvoice_train.network.targets import BOTTLENECK, GAIN, NetworkShape

_STRIDE, _STEPS_PER_OUTPUT = 4, 2
_BLOCKS_LOOKING_AHEAD = 6
"""A block sees two steps back and one ahead. Any beyond these see three back, and so delay no result."""
_PEAK = 12_000
"""Of 32,767."""


class _Convolution(nn.Linear):
    """Over (batch, time, channels). Its weights stay a matrix, for the optimiser; no permutation copies."""

    def __init__(self, inputs: int, outputs: int, taps: int, stride: int = 1) -> None:
        super().__init__(taps * inputs, outputs)
        self.taps, self.stride = taps, stride

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 1, self.taps, -1).permute(0, 3, 1, 2)
        y = functional.conv2d(x[:, None].permute(0, 3, 1, 2), kernel, self.bias, (1, self.stride))
        return y.permute(0, 2, 3, 1)[:, 0]

    def export(self, unit_in: float, unit_out: float | np.ndarray, *, rectified: bool = False) -> Layer:
        """A unit is what one becomes in fixed point; each output may have its own."""
        weights = self.weight.detach().numpy().reshape(self.out_features, self.taps, -1)
        weights = weights * np.reshape(unit_out, (-1, 1, 1)) / unit_in
        return Layer.rounded(weights, self.bias.detach().numpy() * unit_out, self.stride, rectified=rectified)


class TimeDelay(nn.Module):
    def __init__(self, shape: NetworkShape, states: int) -> None:
        super().__init__()
        width, hidden = shape.width, shape.hidden
        self.front = nn.ModuleList([_Convolution(STATICS, 128, 6, 2), _Convolution(128, width, 4, 2)])
        self.blocks = nn.ModuleList(
            nn.ModuleList([_Convolution(width, hidden, 3), _Convolution(hidden, width, 2)])
            for _ in range(shape.blocks)
        )
        self.hidden = _Convolution(width, 2 * width, 1)
        self.output = _Convolution(2 * width, _STEPS_PER_OUTPUT * (BOTTLENECK + VALUES), 1)
        self.standardise = nn.BatchNorm1d(BOTTLENECK, affine=False, track_running_stats=False)
        self.states = nn.Linear(BOTTLENECK, states)
        for layer in (*self.front, self.hidden, *(first for first, _ in self.blocks)):
            nn.init.kaiming_normal_(layer.weight)
        for _, second in self.blocks:
            nn.init.zeros_(second.weight)
        self.bypasses = [
            2 if block >= shape.blocks - _BLOCKS_LOOKING_AHEAD else 3 for block in range(shape.blocks)
        ]
        self.left_context = 5 + _STRIDE * sum(self.bypasses)
        self.right_context = 8 + 3 * _STRIDE * shape.blocks - self.left_context

    def inner_matrices(self) -> list[Tensor]:
        layers = self.front[1], self.hidden, *(layer for block in self.blocks for layer in block)
        return [layer.weight for layer in layers]

    def forward(self, x: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        x = self.front[1](self.front[0](x).relu())
        for (first, second), bypass in zip(self.blocks, self.bypasses, strict=True):
            change = second(first(x).relu())
            x = x[:, bypass : bypass + change.shape[1]] + change
        outputs = self.output(self.hidden(x).relu()).reshape(-1, BOTTLENECK + VALUES).float()
        levels = torch.erf(self.standardise(outputs[:, :BOTTLENECK]) / math.sqrt(2))
        noise = (torch.rand(levels.shape, generator=random) - 0.5) / 2
        return self.states(GAIN * (levels + noise)), outputs[:, BOTTLENECK:]

    def export(self, mean: np.ndarray, deviation: np.ndarray, sample: Tensor) -> Network:
        """In fixed point, with units that leave room above the largest activations that `sample` causes."""
        unit_into: dict[nn.Module, float] = {}
        unit_out: dict[nn.Module, float] = {}

        def measure(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            unit_into[layer], unit_out[layer] = (
                _PEAK / max(1.0, each.abs().max().item()) for each in (*inputs, output)
            )

        hooks = [
            layer.register_forward_hook(measure)
            for layer in self.modules()
            if isinstance(layer, _Convolution)
        ]
        with torch.no_grad():
            self(sample, torch.Generator())
        for hook in hooks:
            hook.remove()

        def pair(
            first: _Convolution, second: _Convolution, before: float, after: float | np.ndarray
        ) -> tuple[Layer, Layer]:
            return first.export(before, unit_into[second], rectified=True), second.export(
                unit_into[second], after
            )

        given = unit_into[self.front[0]]
        residual = min(unit_into[layer] for layer in (self.hidden, *(first for first, _ in self.blocks)))
        final = np.repeat([unit_out[self.output], LOGIT_UNIT], [BOTTLENECK, VALUES])
        standardise = Layer.rounded(np.diag(given / deviation)[:, None], -mean * given / deviation)
        blocks = [
            Block((standardise, *pair(self.front[0], self.front[1], given, residual))),
            *(
                Block(pair(first, second, residual, residual), bypass)
                for (first, second), bypass in zip(self.blocks, self.bypasses, strict=True)
            ),
            Block(pair(self.hidden, self.output, residual, np.tile(final, _STEPS_PER_OUTPUT))),
        ]
        return Network(STATICS, tuple(blocks), self.left_context, _STEPS_PER_OUTPUT, EDGE_DROP)
