"""The encoder's payload during speech, the speech that it misses, the noise that it sends, and its speed.

python -m tests.bench.payload [--test]

The noises are the training ones, or with --test those on which nothing was fitted.
"""

import os
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thinvoice import audio
from thinvoice.encoder import Encoder
from thinvoice_shared import jit
from thinvoice_shared.codec import PROFILES
from thinvoice_shared.frames import to_frames, to_seconds
from thinvoice_train.corpora import load_audio, read_corpus
from thinvoice_train.noise import FixedNoise, amplitude, digitise, noise_files


@dataclass
class Figures:
    rates: dict[str, float]
    """Bits a second of the frames sent, for each profile."""
    missed: float
    """The share of the frames inside phones that was not sent."""


def encode(samples, rate, profile="standard", chunk=None):
    encoder, step = Encoder(rate, profile), round(chunk * rate) if chunk else len(samples)
    chunks = (samples[start : start + step] for start in range(0, len(samples), step))
    return list(encoder.encode(chunks))


def sent(packets):
    return np.repeat([bool(packet.payload) for packet in packets], [packet.frames for packet in packets])


def spoken_frames(ctm):
    frames = defaultdict(list)
    for line in ctm.read_text().splitlines():
        utterance, _, start, duration, phone = line.split()
        if phone.isalpha() and phone != "SIL":
            frames[utterance] += range(to_frames(float(start)), to_frames(float(start) + float(duration)))
    return frames


def measure(corpora, snrs, gain=0, noise="noise/train"):
    """The figures on read-dev at each signal-to-noise ratio; None is clean."""
    jit.accelerate()
    utterances = read_corpus(corpora / "read-dev")
    spoken, noises = (
        spoken_frames(corpora / "read-dev/phones.ctm"),
        tuple(noise_files(corpora / noise)),
    )
    totals = [Counter() for _ in snrs]
    for utterance, clean, rate in load_audio(utterances):
        for snr, total in zip(snrs, totals, strict=True):
            samples = (
                clean
                if snr is None
                else FixedNoise(noises, snr).add(utterances.index(utterance), clean, rate)
            )
            for name in PROFILES:
                packets = encode(digitise(samples * amplitude(gain)), rate, name)
                total[name] += 8 * sum(len(packet.payload) for packet in packets)
            flags, frames = sent(packets), spoken[utterance.id]
            total.update(sent=flags.sum(), spoken=len(frames), missed=(~flags[frames]).sum())
    return [
        Figures(
            {name: total[name] / to_seconds(total["sent"]) for name in PROFILES},
            total["missed"] / total["spoken"],
        )
        for total in totals
    ]


def cpu_seconds(work):
    """The least of three runs, after one to warm up."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def report_speed(corpora):
    _, samples, rate = max(load_audio(read_corpus(corpora / "read-dev")[:10]), key=lambda each: len(each[1]))
    jit.accelerate(False)
    for chunk in (0.02, 0.5):
        seconds = cpu_seconds(lambda chunk=chunk: encode(samples, rate, chunk=chunk)) * rate / len(samples)
        print(f"Encoder without Numba, fed {chunk} s at a time: {seconds:.4f} CPU s a second")
    profile = PROFILES["standard"]
    payloads = [packet.payload for packet in encode(samples, rate) if packet.frames == 48 and packet.payload]
    statics = [profile.decode(payload) / 64 for payload in payloads]
    for name, work, items in (
        ("encoding without", profile.encode, statics),
        ("decoding with", profile.decode, payloads),
    ):
        jit.accelerate(work == profile.decode)
        seconds = cpu_seconds(lambda work=work, items=items: list(map(work, items * 10))) / (10 * len(items))
        print(f"Codec alone, {name} Numba: {1e6 * seconds:.0f} µs a packet")


def main():
    corpora = Path(os.environ["THINVOICE_DATA"]) / "corpora"
    noise = "noise/test" if "--test" in sys.argv else "noise/train"
    conditions = zip(
        ("clean", "10 dB", "0 dB", "clean, -30 dB of gain"),
        measure(corpora, (None, 10, 0), noise=noise) + measure(corpora, (None,), gain=-30),
        strict=True,
    )
    print("| read-dev | standard, bit/s | low, bit/s | speech frames missed |\n|---|---|---|---|")
    for name, figures in conditions:
        rates = " | ".join(f"{rate:,.0f}" for rate in figures.rates.values())
        print(f"| {name} | {rates} | {figures.missed:.2%} |")
    for path in noise_files(corpora / noise):
        print(f"Frames sent of the noise {path.stem} alone: {sent(encode(*audio.read(path))).mean():.0%}")
    report_speed(corpora)


if __name__ == "__main__":
    main()
