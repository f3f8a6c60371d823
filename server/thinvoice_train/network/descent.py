"""Gradient descent for the time-delay network: on single steps at first, then on sequences."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.acoustics.network import Network
from thinvoice_server.files import written_whole
from thinvoice_train.network import sequence
from thinvoice_train.network.float_lanes import LANES
from thinvoice_train.network.pieces import PIECE_STEPS, Batch, Pieces
from thinvoice_train.network.sequence import StateBigram
from thinvoice_train.network.targets import STEP, LabelledShard, NetworkShape
from thinvoice_train.network.tilt import StateLayer
from thinvoice_train.network.time_delay import TimeDelay
from thinvoice_train.workers import cores

_LARGEST_BATCH = 4 * LANES
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_ARTICULATION_WEIGHT = 0.05
_STEPWISE_SHARE = 0.2
"""Of the training, this much goes by the cross-entropy of single steps alone."""
_SMOOTHING = 0.1
"""The weight that the cross-entropy keeps beside the sequence objective."""


@dataclass(frozen=True)
class _Objective:
    net: TimeDelay
    bigram: StateBigram
    values: Tensor
    """(states, 6): each state's articulation."""

    def __call__(self, part: Batch, seed: int, *, on_sequences: bool) -> tuple[float, Sequence[Tensor]]:
        """The states' cross-entropy, and the gradients. Both are sums over the part."""
        statics, labels = (
            torch.from_numpy(part.statics),
            torch.from_numpy(part.states.astype(np.int64)).ravel(),
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            logits, articulation = self.net(statics, torch.Generator().manual_seed(seed))
        by_feature = articulation.split([len(each) for each in FEATURES.values()], dim=1)
        features = sum(
            map(partial(functional.cross_entropy, reduction="sum"), by_feature, self.values[labels].T)
        )

        slope, right = logits.detach().softmax(1, dtype=torch.float32), (torch.arange(len(labels)), labels)
        cross_entropy = -(slope[right] + 1e-12).log().sum().item()
        if on_sequences:
            sequence.to_gradient(
                self.bigram, part.states, slope.view(*part.states.shape, -1).numpy(), _SMOOTHING
            )
        else:
            slope[right] -= 1
        slopes = slope.to(logits.dtype), torch.tensor(_ARTICULATION_WEIGHT)
        return cross_entropy, torch.autograd.grad((logits, features), list(self.net.parameters()), slopes)


def train_network(
    copies: Sequence[Sequence[LabelledShard]],
    values_of_state: np.ndarray,
    shape: NetworkShape,
    checkpoint: Path,
    say: Callable[[str], None],
) -> tuple[Network, StateLayer]:
    """The network, and its last layer for the tied states.

    An epoch takes each shard from one of the copies, in turn. `values_of_state` (states, 6) labels the articulation.
    """
    torch.set_num_threads(1)
    torch.manual_seed(0)
    net = TimeDelay(shape, len(values_of_state))

    def shards(epoch: int) -> list[LabelledShard]:
        return [copies[(epoch + index) % len(copies)][index] for index in range(len(copies[0]))]

    labels = (take.states[::STEP] for shard in shards(0) for take in shard.load())
    objective = _Objective(
        net,
        StateBigram.of(labels, len(values_of_state)),
        torch.from_numpy(values_of_state.astype(np.int64)),
    )
    some = shards(0)[:: max(1, len(copies[0]) // 16)]
    sample = np.concatenate([take.statics for shard in some for take in shard.load()])
    in_epoch = sum(sum(shard.shard.frames) for shard in shards(0)) // STEP // PIECE_STEPS
    batch = int(np.clip(in_epoch // 100, 2, _LARGEST_BATCH))
    pieces = Pieces(net.left_context, net.right_context, sample.mean(axis=0), sample.std(axis=0) + 1, batch)

    optimisers = _optimisers(net)
    parts, done = [net, *optimisers], 0
    if checkpoint.exists():
        done, saved = torch.load(checkpoint)
        for part, state in zip(parts, saved, strict=True):
            part.load_state_dict(state)
    epochs = tqdm(
        range(done, shape.epochs), "Network", shape.epochs, initial=done, unit="epoch", disable=None
    )
    with ThreadPoolExecutor(cores(), initializer=torch.set_flush_denormal, initargs=(True,)) as threads:
        for epoch in epochs:
            losses = []
            for update, batch_of_pieces in enumerate(pieces(shards(epoch), epoch)):
                progress = (epoch + min(update * batch / (1.1 * in_epoch + 1), 0.99)) / shape.epochs
                seeds = count((epoch << 20 | update) << 8)
                losses.append(_update(objective, optimisers, batch_of_pieces, progress, seeds, threads))
            say(f"network, epoch {epoch + 1}: {np.mean(losses):.3f} nats a step")
            with written_whole(checkpoint) as file:
                torch.save((epoch + 1, [part.state_dict() for part in parts]), file)
    typical = np.concatenate([each.statics for each in islice(pieces(some, 0), 3)])
    return net.export(pieces, torch.from_numpy(typical), objective.bigram.prior)


def _optimisers(net: TimeDelay) -> list[torch.optim.Optimizer]:
    """Muon for the inner matrices, in two halves that can step at once, and AdamW for the rest."""
    matrices = net.inner_matrices()
    others = [parameter for parameter in net.parameters() if all(parameter is not each for each in matrices)]
    muon = partial(
        torch.optim.Muon,
        lr=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        ns_steps=4,
        adjust_lr_fn="match_rms_adamw",
    )
    adam = torch.optim.AdamW(others, _LEARNING_RATE, (0.9, 0.98), weight_decay=0.0)
    return [muon(matrices[::2]), muon(matrices[1::2]), adam]


def _update(
    objective: _Objective, optimisers: Sequence[torch.optim.Optimizer], batch: Batch, progress: float,
    seeds: Iterator[int], threads: Executor,
) -> float:  # fmt: skip
    """Threads take fixed parts of the batch, and gradients are summed in order, so any number of cores agree."""
    borders = range(LANES, len(batch.states), LANES)
    parts = map(Batch, np.split(batch.statics, borders), np.split(batch.states, borders))
    losses, gradients = zip(
        *threads.map(partial(objective, on_sequences=progress >= _STEPWISE_SHARE), parts, seeds), strict=True
    )
    for parameter, terms in zip(objective.net.parameters(), zip(*gradients, strict=True), strict=True):
        parameter.grad = reduce(Tensor.add_, terms).div_(batch.states.size)
    nn.utils.clip_grad_norm_(objective.net.parameters(), 2.0)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(0.05 + 80 * progress, 1, 1.3 * (1 - progress))
    list(threads.map(lambda optimiser: optimiser.step(), optimisers))
    return sum(losses) / batch.states.size
