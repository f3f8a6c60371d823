"""Times the articulatory network's part in a stream: its evidence, its search and its tracks.

    python -m tests.bench.articulation [MODEL]

Figures are CPU seconds for a second of audio, on one core.
"""

import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

from thinvoice.audio import read
from thinvoice.encoder import Encoder
from thinvoice_server.model import Model
from thinvoice_shared.frames import to_frames

RECORDING = Path(__file__).parents[2] / "examples/audio/dictation.flac"


def feed(model, observations, steps_a_call):
    step = model.network.step
    tracker = model.articulation.tracker(step)
    for first in range(0, len(observations), steps_a_call):
        tracker.feed(first * step, observations[first : first + steps_a_call])
    return tracker


def least_cpu(function, *arguments):
    def once():
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start

    return min(once() for _ in range(5))


def main(model):
    samples, rate = read(RECORDING)
    encoder = Encoder(rate, suppress_silence=False)
    packets = encoder.feed(samples) + encoder.finish()
    heard = model.network(np.concatenate([encoder.profile.decode(packet.payload) for packet in packets]))
    print(f"{model.articulation.dbn.states} joint states")
    print("utterance  steps a call  feed      tracks    held")
    for seconds, steps_a_call in ((3, 24), (30, 24), (600, 24), (30, 256)):
        observations = np.resize(heard, (to_frames(seconds) // model.network.step, heard.shape[1]))
        feeding = least_cpu(feed, model, observations, steps_a_call) / seconds
        tracemalloc.start()
        tracker = feed(model, observations, steps_a_call)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        tracing = least_cpu(tracker.tracks, to_frames(seconds)) / seconds
        print(f"{seconds:7} s  {steps_a_call:12}  {feeding:.6f}  {tracing:.6f}  {held / 1000:.0f} kB")


if __name__ == "__main__":
    main(Model.load(*sys.argv[1:]))
