"""Fits the network with which the client tells speech from noise.

    python -m thinvoice_train.speech_classifier NOISE_FOLDER CORPUS...

It learns from *scenes*: utterances and pauses over a background. Speech is labelled by its level before
the background is added. The last third of each noise recording is left out, to check the result on.
"""

import json
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path

import click
import numpy as np
import torch

from thinvoice import audio
from thinvoice.encoder import FULL_SCALE
from thinvoice.frontend import FRONT_ENDS
from thinvoice.frontend.features import Flags
from thinvoice.speech_classifier import CUE_SCALE, STEP, WEIGHT_SCALE, WEIGHTS, Cues
from thinvoice_shared import jit
from thinvoice_train.corpora import load_audio, read_corpus
from thinvoice_train.corpora.recordings import by_recording
from thinvoice_train.noise import amplitude, digitise, mix, noise_files, read_noise, stretch

RATE, SHIFT = 16000, 160
RECORDINGS = 10  # of each corpus
LONGEST = 4 * RATE  # of each utterance
SCENES = 4000
HIDDEN = (40, 16)
EPOCHS, BATCH = 12, 512
AFTERMATH = 10  # frames after a sound that count as speech too, which bridges stops


def audible(samples: np.ndarray) -> Flags:
    """The frames of a clean utterance within 28 dB of its loudest, and 8 dB clear of its quietest."""
    emphasised = np.append(samples[0], samples[1:] - 0.9 * samples[:-1])
    power = emphasised[: len(samples) // SHIFT * SHIFT].reshape(-1, SHIFT).var(axis=1)
    power = np.convolve(power, np.ones(3), "same")
    return power > max(power.max() * amplitude(-28) ** 2, np.quantile(power, 0.1) * amplitude(8) ** 2)


def _speech(corpus: Path) -> list[np.ndarray]:
    recordings = by_recording(read_corpus(corpus))
    chosen = chain.from_iterable(recordings[:: -(-len(recordings) // RECORDINGS)])
    return [audio.resample(samples[:LONGEST].copy(), rate, RATE) for _, samples, rate in load_audio(chosen)]


def _backgrounds(folder: Path, random: np.random.Generator) -> list[np.ndarray]:
    """The recordings at other speeds and in other colours, since they are few, and steady noises."""
    recordings = [
        noise[: len(noise) * 2 // 3] for noise in (read_noise(p, RATE) for p in noise_files(folder))
    ]
    sources = [
        audio.resample(noise, rate, RATE) for noise in recordings for rate in (10000, 13000, 20000, 25000)
    ]
    sources += [*recordings, *recordings, *random.standard_normal((6, 20 * RATE))]
    coloured = []
    for source in sources:
        spectrum = np.fft.rfft(source[: len(source) // RATE * RATE])
        decibels = np.interp(
            np.linspace(0, 1, len(spectrum)) ** 0.5, np.linspace(0, 1, 6), random.normal(0, 7, 6)
        )
        coloured.append(np.fft.irfft(spectrum * 10 ** (decibels / 20)))
    return [np.concatenate([each, each[::-1]]).astype(np.float32) for each in coloured + 2 * recordings]


def _scene(
    corpora: Sequence[list[np.ndarray]], backgrounds: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, Flags]:
    """Samples, and which frames are speech. Some scenes start in mid-word, and some have no background."""
    pieces, labels = [], []
    corpus = corpora[int(random.integers(len(corpora)))]
    for turn in range(random.integers(1, 3)):
        samples = corpus[random.integers(len(corpus))]
        flags = audible(samples)
        tight = turn == 0 and random.random() < 0.4
        first, pause = (flags.argmax(), 0) if tight else (0, random.integers(600))
        level = amplitude(random.uniform(-12, 0)) / (np.abs(samples).max() + 1e-9)
        pieces += [np.zeros(pause * SHIFT), level * samples[first * SHIFT : len(flags) * SHIFT]]
        labels += [np.zeros(pause, bool), flags[first:]]
    pause = random.integers(20, 200)
    samples = np.concatenate([*pieces, np.zeros(pause * SHIFT)], dtype=np.float32)
    if random.random() < 0.85:
        noise = backgrounds[random.integers(len(backgrounds))]
        noise = stretch(noise, int(random.integers(len(noise))), len(samples))
        samples = mix(samples, RATE, noise, random.triangular(-3, 3, 45))
    if random.random() < 0.15:
        samples = audio.resample(audio.resample(samples, RATE, 8000), 8000, RATE)
    speech = np.convolve(np.concatenate([*labels, np.zeros(pause, bool)]), np.ones(AFTERMATH, bool))
    return digitise(samples * amplitude(random.uniform(-45, -5))), speech


def _examples(samples: np.ndarray, speech: Flags) -> tuple[np.ndarray, Flags]:
    features = FRONT_ENDS["wideband"]().whole(samples * FULL_SCALE)
    whole = len(features) // STEP * STEP
    return (Cues().feed(features[:whole]) / CUE_SCALE).astype(np.float32), speech[STEP - 1 : whole : STEP]


def fit(cues: np.ndarray, speech: Flags) -> list[dict[str, list]]:
    """The layers, in the integers that the client computes with."""
    torch.manual_seed(0)
    sizes = (cues.shape[1], *HIDDEN, 1)
    layers = [torch.nn.Linear(*pair) for pair in pairwise(sizes)]
    network = torch.nn.Sequential(*[part for layer in layers for part in (layer, torch.nn.ReLU())][:-1])
    inputs, targets = torch.from_numpy(cues), torch.from_numpy(speech).float()
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, EPOCHS * -(-len(cues) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(cues)).split(BATCH):
            optimiser.zero_grad()
            odds = network(inputs[batch])[:, 0]
            torch.nn.functional.binary_cross_entropy_with_logits(odds, targets[batch]).backward()
            optimiser.step()
            schedule.step()
    return [
        {
            "weights": (layer.weight.T * WEIGHT_SCALE).round().int().tolist(),
            "biases": (layer.bias * WEIGHT_SCALE * CUE_SCALE).round().int().tolist(),
        }
        for layer in layers
    ]


@click.command(help=__doc__)
@click.argument("noise", type=click.Path(exists=True, path_type=Path))
@click.argument("corpora", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(noise: Path, corpora: tuple[Path, ...]) -> None:
    jit.accelerate()
    random = np.random.default_rng(0)
    speech, backgrounds = [_speech(corpus) for corpus in corpora], _backgrounds(noise, random)
    cues, labels = zip(*(_examples(*_scene(speech, backgrounds, random)) for _ in range(SCENES)), strict=True)
    layers = fit(np.concatenate(cues), np.concatenate(labels))
    WEIGHTS.write_text(json.dumps({"version": 1, "layers": layers}, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
