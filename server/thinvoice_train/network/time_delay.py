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
from thinvoice_train.network.pieces import EDGE_DROP, Pieces
from thinvoice_train.network.targets import BOTTLENECK, GAIN, NetworkShape
from thinvoice_train.network.tilt import StateLayer

_STRIDE, _STEPS_PER_OUTPUT = 4, 2
_BLOCKS_LOOKING_AHEAD = 6
"""A block sees two steps back and one ahead. Any beyond these see three back, and so delay no result."""
_LEAST_PRIOR = 0.2
"""Of the mean. A state that training hardly saw was hardly taught to lose, and would fit any sound."""
_PEAK = 12_000
"""Of 32,767."""


class _Convolution(nn.Linear):
    """Over (batch, time, channels). Its weights stay a matrix, for the optimiser; no permutation copies.

    A rectified one standardises its outputs over the batch first. Without that, most of its units die.
    """

    def __init__(
        self, inputs: int, outputs: int, taps: int, stride: int = 1, *, rectified: bool = False
    ) -> None:
        super().__init__(taps * inputs, outputs)
        self.taps, self.stride, self.rectified = taps, stride, rectified
        self.gain = torch.ones(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if not self.rectified:
            return self._convolve(x, self.bias)
        y = self._convolve(x, None)
        return (
            functional.batch_norm(y.flatten(0, 1), None, None, self.gain, self.bias, training=True)
            .relu()
            .view(y.shape)
        )

    def _convolve(self, x: Tensor, bias: Tensor | None) -> Tensor:
        kernel = self.weight.view(self.out_features, 1, self.taps, -1).permute(0, 3, 1, 2)
        y = functional.conv2d(x[:, None].permute(0, 3, 1, 2), kernel, bias, (1, self.stride))
        return y.permute(0, 2, 3, 1)[:, 0]

    def export(self, typical: Tensor, unit_in: float, unit_out: float | np.ndarray) -> Layer:
        """Standardised as for the `typical` inputs. A unit is what one becomes in fixed point."""
        gain, bias = self.gain, self.bias
        if self.rectified:
            variance, mean = torch.var_mean(self._convolve(typical, None), dim=(0, 1))
            gain = (variance + 1e-5).rsqrt()
            bias = bias - gain * mean
        weights = self.weight.numpy().reshape(self.out_features, self.taps, -1)
        weights = weights * (gain.numpy() * unit_out)[:, None, None] / unit_in
        return Layer.rounded(weights, bias.numpy() * unit_out, self.stride, rectified=self.rectified)


class TimeDelay(nn.Module):
    def __init__(self, shape: NetworkShape, states: int) -> None:
        super().__init__()
        width, hidden = shape.width, shape.hidden
        self.front = nn.Sequential(
            _Convolution(STATICS, 128, 6, 2, rectified=True), _Convolution(128, width, 4, 2)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(_Convolution(width, hidden, 3, rectified=True), _Convolution(hidden, width, 2))
            for _ in range(shape.blocks)
        )
        outputs = _STEPS_PER_OUTPUT * (BOTTLENECK + VALUES)
        self.back = nn.Sequential(
            _Convolution(width, 2 * width, 1, rectified=True), _Convolution(2 * width, outputs, 1)
        )
        self.states = nn.Linear(BOTTLENECK, states)
        for first, second in (self.front, *self.blocks, self.back):
            nn.init.kaiming_normal_(first.weight)
            nn.init.kaiming_normal_(second.weight)
        for _, second in self.blocks:
            nn.init.zeros_(second.weight)
        self.bypasses = [
            2 if block >= shape.blocks - _BLOCKS_LOOKING_AHEAD else 3 for block in range(shape.blocks)
        ]
        self.left_context = 5 + _STRIDE * sum(self.bypasses)
        self.right_context = 8 + 3 * _STRIDE * shape.blocks - self.left_context

    def inner_matrices(self) -> list[Tensor]:
        layers = self.front[1], self.back[0], *(layer for block in self.blocks for layer in block)
        return [layer.weight for layer in layers]

    def forward(self, x: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """The logits of the tied states and of the articulation, with a row for each step."""
        outputs = self._outputs(x)
        levels = torch.erf(
            functional.batch_norm(outputs[:, :BOTTLENECK], None, None, training=True) / math.sqrt(2)
        )
        noise = (torch.rand(levels.shape, generator=random) - 0.5) / 2
        return self.states(GAIN * (levels + noise)), outputs[:, BOTTLENECK:]

    def _outputs(self, x: Tensor) -> Tensor:
        x = self.front(x)
        for block, bypass in zip(self.blocks, self.bypasses, strict=True):
            change = block(x)
            x = x[:, bypass : bypass + change.shape[1]] + change
        return self.back(x).reshape(-1, BOTTLENECK + VALUES).float()

    @torch.no_grad()
    def export(self, pieces: Pieces, typical: Tensor, prior: np.ndarray) -> tuple[Network, StateLayer]:
        """In fixed point, with units that leave room above the largest activations of the `typical` pieces."""
        into: dict[nn.Module, Tensor] = {}
        hooks = [
            layer.register_forward_pre_hook(lambda layer, inputs: into.update({layer: inputs[0]}))
            for layer in self.modules()
            if isinstance(layer, _Convolution)
        ]
        bottleneck = self._outputs(typical)[:, :BOTTLENECK]
        for hook in hooks:
            hook.remove()

        def pair(layers: nn.Sequential, before: float, after: float | np.ndarray) -> tuple[Layer, Layer]:
            first, second = layers
            between = _unit(into[second])
            return first.export(into[first], before, between), second.export(into[second], between, after)

        given, residual = _unit(typical), min(_unit(into[first]) for first, _ in (*self.blocks, self.back))
        final = np.tile(np.repeat([_unit(bottleneck), LOGIT_UNIT], [BOTTLENECK, VALUES]), _STEPS_PER_OUTPUT)
        standardise = Layer.rounded(
            np.diag(given / pieces.deviation)[:, None], -pieces.mean * given / pieces.deviation
        )
        inner = zip(self.blocks, self.bypasses, strict=True)
        blocks = (
            Block((standardise, *pair(self.front, given, residual))),
            *(Block(pair(block, residual, residual), bypass) for block, bypass in inner),
            Block(pair(self.back, residual, final)),
        )
        x, offsets = (
            bottleneck.numpy() * _unit(bottleneck),
            self.states.bias.numpy() - np.log(np.maximum(prior, _LEAST_PRIOR / len(prior))),
        )
        return (
            Network(STATICS, blocks, self.left_context, _STEPS_PER_OUTPUT, EDGE_DROP),
            StateLayer(self.states.weight.numpy(), offsets, x.mean(axis=0), x.std(axis=0) + 1e-6),
        )


def _unit(activations: Tensor) -> float:
    return _PEAK / max(1.0, activations.abs().max().item())
