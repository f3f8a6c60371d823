"""The time-delay network, and its training. Of all training, only this needs PyTorch.

It has two tasks. Thirty outputs predict the values of the six articulatory features. A bottleneck, trained to
tell the tied states apart, becomes what the BTBN mixtures observe; in training it carries as much noise as
four-level quantising adds, so that it learns to survive that.

    13 statics ─▶ two strided layers ─▶ residual blocks ─▶ hidden layer ─▶ bottleneck ─▶ (tied states)
    every 10 ms                         every 40 ms                     └▶ articulation      both every 20 ms

No layer pads its input, so the integer copy that serves computes the same windows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from thinvoice_server.acoustics.evidence import LOGIT_UNIT, VALUES
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.acoustics.network import Block, Layer, Network
from thinvoice_shared.codec import STATICS
from thinvoice_train.acoustics.targets import (
    BOTTLENECK,
    UNLABELLED,
    LabelledShard,
    NetworkShape,
)  # fmt: skip
from thinvoice_train.workers import cores

_STRIDE, _STEPS_PER_OUTPUT = 4, 2
_BYPASS = 2
"""A block sees two steps back and one ahead."""
_GAIN = 2.0
"""Brings the bottleneck to about unit variance."""
_PEAK = 12_000
"""Of 32,767."""
_PIECE_OUTPUTS = 128
_SHARDS_IN_MEMORY = 40
_PIECES_AT_ONCE = 12
"""A batch is cut into parts that fit the cache. Threads take a part each, and gradients are summed in order, so
the result does not depend on the number of cores."""
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_ARTICULATION_WEIGHT = 0.1
_MASKS_PER_PIECE, _LONGEST_MASK = 4, 12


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


class _TimeDelay(nn.Module):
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
        self.window = 12 + 3 * _STRIDE * shape.blocks
        self.left_context = 5 + _BYPASS * _STRIDE * shape.blocks

    def forward(self, x: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        x = self.front[1](self.front[0](x).relu())
        for first, second in self.blocks:
            change = second(first(x).relu())
            x = x[:, _BYPASS : _BYPASS + change.shape[1]] + change
        outputs = self.output(self.hidden(x).relu()).reshape(-1, BOTTLENECK + VALUES).float()
        levels = torch.erf(self.standardise(outputs[:, :BOTTLENECK]) / math.sqrt(2))
        noise = (torch.rand(levels.shape, generator=random) - 0.5) / 2
        return self.states(_GAIN * (levels + noise)), outputs[:, BOTTLENECK:]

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
            *(Block(pair(first, second, residual, residual), _BYPASS) for first, second in self.blocks),
            Block(pair(self.hidden, self.output, residual, np.tile(final, _STEPS_PER_OUTPUT))),
        ]
        return Network(STATICS, tuple(blocks), self.left_context, _STEPS_PER_OUTPUT)


@dataclass(frozen=True)
class _Pieces:
    """Cuts shards into equal pieces of standardised statics with their labels, in a seeded order."""

    window: int
    left_context: int
    mean: np.ndarray
    deviation: np.ndarray
    batch: int

    def __call__(self, shards: Sequence[LabelledShard], seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        random = np.random.default_rng(seed)
        for chosen in np.array_split(random.permutation(len(shards)), -(-len(shards) // _SHARDS_IN_MEMORY)):
            statics, labels = self._join(
                [example for index in chosen for example in shards[index].load()], random
            )
            frames, steps = _PIECE_OUTPUTS * _STRIDE, _PIECE_OUTPUTS * _STEPS_PER_OUTPUT
            pieces = random.permutation(len(labels) // steps)
            for some in np.array_split(pieces, max(1, len(pieces) // self.batch)):
                x = statics[some[:, None] * frames + np.arange(frames + self.window - _STRIDE)]
                x = ((x - self.mean) / self.deviation).astype(np.float32)
                yield (
                    torch.from_numpy(_mask(x, random)),
                    torch.from_numpy(labels.reshape(-1, steps)[some]),
                )

    def _join(
        self, examples: list[tuple[np.ndarray, np.ndarray]], random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One long sequence. Half the utterances lie between repeats of their end frames;
        the others follow each other directly, which costs no padding."""
        statics, labels = [], []
        margin = -(-self.left_context // _STRIDE) * _STRIDE
        for index in random.permutation(len(examples)):
            frames, states = examples[index]
            before, after = (margin, self.window - self.left_context) if random.random() < 0.5 else (0, 0)
            after += -(before + len(frames) + after) % 2
            statics.append(np.pad(frames, ((before, after), (0, 0)), "edge"))
            padding = before // 2, len(statics[-1]) // 2 - before // 2 - len(states)
            labels.append(np.pad(states.astype(np.int64), padding, constant_values=UNLABELLED))
        joined = np.concatenate(labels)
        extra = -len(joined) % (_PIECE_OUTPUTS * _STEPS_PER_OUTPUT)
        return (
            np.pad(np.concatenate(statics), ((self.left_context, 2 * extra + self.window), (0, 0)), "edge"),
            np.pad(joined, (0, extra), constant_values=UNLABELLED),
        )


def _mask(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Hide a few short stretches of each piece behind their mean, and tilt its channel a little."""
    for piece in x:
        for start in random.integers(0, len(piece) - _LONGEST_MASK, _MASKS_PER_PIECE):
            piece[start : start + random.integers(0, _LONGEST_MASK)] = piece.mean(axis=0)
    return x + random.normal(0, 0.15, (len(x), 1, STATICS)).astype(np.float32)


def train_network(
    copies: Sequence[Sequence[LabelledShard]],
    values_of_state: np.ndarray,
    shape: NetworkShape,
    checkpoint: Path,
    say: Callable[[str], None],
) -> Network:
    """Each epoch takes the next copy of the data. `values_of_state` (states, 6) labels the articulation."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    net = _TimeDelay(shape, len(values_of_state))
    sample = np.concatenate(
        [frames for shard in copies[-1][:: max(1, len(copies[-1]) // 16)] for frames, _ in shard.load()]
    )
    outputs = sum(sum(shard.shard.frames) for shard in copies[0]) // _STRIDE
    batch = int(np.clip(outputs // _PIECE_OUTPUTS // 100, 2, 48))
    pieces = _Pieces(net.window, net.left_context, sample.mean(axis=0), sample.std(axis=0) + 1, batch)
    matrices = [
        layer.weight for layer in (net.front[1], net.hidden, *(each for pair in net.blocks for each in pair))
    ]
    others = [parameter for parameter in net.parameters() if all(parameter is not each for each in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, _LEARNING_RATE, _WEIGHT_DECAY, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _LEARNING_RATE, (0.9, 0.98), weight_decay=0.0),
    ]
    parts, done = [net, *optimisers], 0
    if checkpoint.exists():
        done, saved = torch.load(checkpoint)
        for part, state in zip(parts, saved, strict=True):
            part.load_state_dict(state)

    values = torch.from_numpy(np.vstack((values_of_state, np.full(len(FEATURES), UNLABELLED))))
    updates = max(1, outputs // _PIECE_OUTPUTS // batch)
    epochs = tqdm(
        range(done, shape.epochs), "Network", shape.epochs, initial=done, unit="epoch", disable=None
    )
    with ThreadPoolExecutor(cores()) as threads:
        for epoch in epochs:
            losses = []
            for update, (x, labels) in enumerate(
                pieces(copies[(shape.epochs - 1 - epoch) % len(copies)], epoch)
            ):
                seeds = count((epoch << 20 | update) << 8)
                split = x.split(_PIECES_AT_ONCE), labels.split(_PIECES_AT_ONCE), seeds
                loss, gradients = zip(
                    *threads.map(partial(_gradients, net, values, labels.numel()), *split), strict=True
                )
                for parameter, terms in zip(net.parameters(), zip(*gradients, strict=True), strict=True):
                    parameter.grad = reduce(Tensor.add_, terms)
                nn.utils.clip_grad_norm_(net.parameters(), 2.0)
                progress = (epoch + min(update / (1.1 * updates), 0.99)) / shape.epochs
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(
                        0.05 + 50 * progress, 1, 1.4 * (1 - progress)
                    )
                    optimiser.step()
                losses.append(sum(loss))
            say(f"network, epoch {epoch + 1}: {np.mean(losses):.3f} nats a step")
            torch.save(
                (epoch + 1, [part.state_dict() for part in parts]), draft := checkpoint.with_suffix(".part")
            )
            draft.replace(checkpoint)
    return net.export(pieces.mean, pieces.deviation, next(pieces(copies[0], 0))[0])


def _gradients(
    net: _TimeDelay, values: Tensor, steps: int, x: Tensor, labels: Tensor, seed: int
) -> tuple[float, Sequence[Tensor]]:
    """This part's share of the tied states' cross-entropy over the batch's `steps`, and of the gradients."""
    cross_entropy = partial(functional.cross_entropy, ignore_index=UNLABELLED, reduction="none")
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        state_logits, articulation = net(x, torch.Generator().manual_seed(seed))
    states = cross_entropy(state_logits, labels.ravel()).float().sum() / steps
    by_feature = zip(
        articulation.split([len(each) for each in FEATURES.values()], dim=1),
        values[labels.ravel()].T,
        strict=True,
    )
    features = sum(cross_entropy(logits, wanted).sum() for logits, wanted in by_feature) / steps
    return states.item(), torch.autograd.grad(
        states + _ARTICULATION_WEIGHT * features, list(net.parameters())
    )
