"""Fits the codec's tables.

    python -m thinvoice_train.codec_tables DATA... --noise FOLDER --cache FOLDER --out tables.json

Released tables are frozen, because devices and models depend on them. New ones need a new `--version`.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from thinvoice.frontend import FRONT_ENDS
from thinvoice_shared.codec import BLOCK_FRAMES, FEATURE_SCALE, PACKET_FRAMES, entropy
from thinvoice_shared.codec.entropy import Integers
from thinvoice_shared.codec.profile import Floats
from thinvoice_shared.codec.tables import COSINE_BITS, LEVEL_BITS, SYNTHESIS_BITS, Grid, Tables, Transform
from thinvoice_shared.codec.transform import analyse, quantise
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_shared.frames import FRAMES_PER_SECOND
from thinvoice_train.augmentation import Augmentation
from thinvoice_train.corpora import by_recording, read_corpus
from thinvoice_train.extraction import Extraction, extract
from thinvoice_train.workers import InProcess


@dataclass(frozen=True)
class Design:
    """What a profile keeps. Together these define the error that it minimises."""

    step: float
    """Sets the bit rate, which `tests.bench.payload` measures."""
    highest_frequency: float
    """In hertz. Faster modulations are dropped, and the step grows towards it."""
    normalisation: float = 0.45
    """A cepstrum's error is divided by this power of its spread: 0 is plain error, 1 treats all alike."""
    energy_weight: float = 3.0
    """Of the energy's error, against that of a cepstrum with the same spread."""


DESIGNS = {
    "standard": Design(step=6.35, highest_frequency=22),
    "low": Design(step=11.9, highest_frequency=16),
}

MOST_PACKETS = 20_000
BIT_PRICE = 0.12  # in squared steps: the slope of a fine quantiser's error against its rate, ln 2 / 6
CONTEXT_EDGES = np.unique(np.rint(np.geomspace(1, 3000, 40))).astype(np.int64)


def integers(values: Floats, bits: int = 0) -> Integers:
    return np.rint(values * (1 << bits)).astype(np.int64)


def speech_packets(statics: Sequence[Floats], speech: Sequence[np.ndarray]) -> Floats:
    """Overlapping packets (count, PACKET_FRAMES, STATICS) that are at least half speech."""
    packets = []
    for frames, flags in zip(statics, speech, strict=True):
        if len(frames) >= PACKET_FRAMES:
            spoken = sliding_window_view(flags, PACKET_FRAMES)[::BLOCK_FRAMES].mean(axis=1) >= 0.5
            packets.append(sliding_window_view(frames, PACKET_FRAMES, axis=0)[::BLOCK_FRAMES][spoken])
    joined = np.concatenate(packets).swapaxes(1, 2)
    return joined[np.random.default_rng(0).permutation(len(joined))[:MOST_PACKETS]]


def fit_channels(packets: Floats, design: Design) -> Transform:
    """The Karhunen-Loève transform of the weighted statics' changes, scaled so that a level is one step."""
    changes = (packets - packets.mean(axis=1, keepdims=True)).reshape(-1, packets.shape[2])
    spread = changes.std(axis=0)
    weights = (spread / np.exp(np.log(spread).mean())) ** -design.normalisation
    weights[-1] *= design.energy_weight
    axes = np.linalg.eigh(np.cov(changes * weights, rowvar=False)).eigenvectors.T[::-1]
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))
    synthesis = axes / weights * design.step * FEATURE_SCALE
    mean = packets.mean(axis=(0, 1)) * FEATURE_SCALE
    return Transform(integers(mean), integers(synthesis, SYNTHESIS_BITS), grids=())


def fit_grid(packets: Floats, transform: Transform, design: Design) -> tuple[Grid, Integers]:
    """The tables for packets of this length, and the values that they turn `packets` into."""
    frames = packets.shape[1]
    frequencies = np.arange(frames) * FRAMES_PER_SECOND / (2 * frames)
    frequencies = frequencies[frequencies < design.highest_frequency]
    cosines = integers(dct(np.eye(frames), axis=0, norm="ortho")[: len(frequencies)], COSINE_BITS)
    steps = integers(np.hypot(1, (frequencies / design.highest_frequency) ** 4), LEVEL_BITS)
    coefficients = analyse(packets, transform, cosines)

    # Send 1 and not 0 only where the error that this saves is worth the bits that it costs.
    step = steps[:, None]
    sizes = np.abs(coefficients) / step
    rounding = np.full(sizes.shape[1:], 0.4)
    for _ in range(3):
        zeros, ones = ((np.floor(sizes + rounding) == size).sum(axis=0) + 1 for size in (0, 1))
        rounding = np.clip(0.5 - BIT_PRICE / 2 * np.log2(2 * zeros / ones), 0.25, 0.5)
    values = quantise(coefficients, steps, integers(rounding * step))

    # Centroids by least squares, as if ten values had also fallen at the centre of their cells.
    beyond = np.maximum(np.abs(values) - 1, 0)
    ones = np.abs(values) == 1
    first = ((sizes * ones).sum(axis=0) + 10) / (ones.sum(axis=0) + 10)
    further = (((sizes - first) * beyond).sum(axis=0) + 10) / (np.square(beyond).sum(axis=0) + 10)
    levels = integers(rounding * step), integers(first * step), integers(further * step)
    return Grid(cosines, steps, *levels, fit_predictor(values)), values


def fit_predictor(values: Integers) -> Integers:
    """Weights that predict each magnitude from its neighbourhood, by reweighted least squares."""
    weights = np.zeros((*values.shape[1:], entropy.NEIGHBOURS))
    neighbourhoods = np.concatenate(
        [entropy.neighbourhood(v).astype("i2") for v in np.array_split(values, 20)]
    )
    for row, column in np.ndindex(values.shape[1:]):
        known, size = neighbourhoods[:, row, column].astype(float), np.abs(values[:, row, column])
        expected = np.full(len(size), size.mean())
        ridge = np.diag([1e-6] + [30.0] * (entropy.NEIGHBOURS - 1))
        for _ in range(3):
            expected = np.maximum(expected, 0.2 * size.mean() + 1e-3)
            precise = known.T / (expected * (1 + expected / 2))  # over the variance of a magnitude
            weights[row, column] = np.linalg.solve(precise @ known + ridge, precise @ size)
            expected = known @ weights[row, column]
    return integers(weights, entropy.WEIGHT_BITS)


def count_magnitudes(values: Integers, weights: Integers) -> Integers:
    """(contexts, magnitudes) How often each occurs."""
    counts = np.zeros((len(CONTEXT_EDGES) + 1, entropy.MAX_VALUE + 1), np.int64)
    for part in np.array_split(values, 20):
        contexts = np.searchsorted(CONTEXT_EDGES, entropy.estimates(part, weights), side="right")
        np.add.at(counts, (contexts, np.abs(part)), 1)
    return counts


def fit_frequencies(counts: Integers) -> Integers:
    """Each context's frequencies. A magnitude other than 0 has two signs, and each gets the frequency."""
    sizes = np.arange(counts.shape[1])
    means = np.append(0.5, CONTEXT_EDGES)[:, None] / (1 << entropy.ESTIMATE_BITS)
    geometric = (means / (1 + means)) ** sizes / (1 + means)
    shares = counts + 500 * geometric  # which stands in where a context is rare
    shares /= shares.sum(axis=1, keepdims=True)
    total = 1 << entropy.PROBABILITY_BITS
    frequencies = np.maximum(integers(shares * (total - 4 * len(sizes)) / 2), 1)
    frequencies[:, 0] = total - 2 * frequencies[:, 1:].sum(axis=1)
    return frequencies


def fit(packets: Floats, front_end: str, version: int, designs: dict[str, Design] = DESIGNS) -> Tables:
    profiles, frequencies = {}, {}
    for name, design in designs.items():
        channels, grids, counts = fit_channels(packets, design), [], []
        for frames in range(BLOCK_FRAMES, PACKET_FRAMES + 1, BLOCK_FRAMES):
            grid, values = fit_grid(packets[:, :frames], channels, design)
            grids.append(grid)
            counts.append(count_magnitudes(values, grid.weights))
        profiles[name] = Transform(channels.mean, channels.synthesis, tuple(grids))
        frequencies[name] = fit_frequencies(np.sum(counts, axis=0))
    return Tables(version, front_end, CONTEXT_EDGES, frequencies, profiles)


def training_packets(
    corpora: Sequence[Path], noise: Path | None, front_end: str, utterances: int, cache: Path
) -> Floats:
    """Packets from about `utterances` of each corpus, as they would sound in the field."""
    chosen = []
    for corpus in corpora:
        recordings = list(by_recording(read_corpus(corpus)))
        random.Random(0).shuffle(recordings)
        few_of_each = [
            utterance for recording in recordings for utterance in recording[: utterances // 20 + 1]
        ]
        chosen += few_of_each[:utterances]
    field = Augmentation(noise, quiet_share=0.45, speed_share=0, margin_share=0, tight_share=0)
    (shards,) = extract(chosen, [Extraction(None, front_end, field)], cache, InProcess())
    heard = [rows for shard in shards for rows in shard.load_rows()]
    statics = [rows.statics / FEATURE_SCALE for rows in heard]
    click.echo(f"{sum(map(len, statics)) / FRAMES_PER_SECOND / 3600:.2f} hours of features", err=True)
    return speech_packets(statics, [rows.speech for rows in heard])


@click.command(
    help="Fit the codec's tables on the corpora DATA, with noise, gain changes and telephone lines."
)
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--noise", type=click.Path(exists=True, path_type=Path), help="A folder of noise recordings.")
@click.option("--front-end", type=click.Choice(list(FRONT_ENDS)), default="wideband", show_default=True)
@click.option("--utterances", type=click.IntRange(20), default=500, show_default=True, help="Of each corpus.")
@click.option(
    "--version", type=click.IntRange(1), default=1, show_default=True, help="Ends the profiles' ids."
)
@click.option("--cache", type=click.Path(path_type=Path), required=True, help="A folder for features.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True)
def main(
    data: tuple[Path, ...],
    noise: Path | None,
    front_end: str,
    utterances: int,
    version: int,
    cache: Path,
    out: Path,
) -> None:
    try:
        fit(training_packets(data, noise, front_end, utterances, cache), front_end, version).write(out)
    except ThinvoiceError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
