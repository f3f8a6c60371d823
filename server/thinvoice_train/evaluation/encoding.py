"""The client's side: from a corpus to the packets that a device would send."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from tqdm import tqdm

from thinvoice.encoder import Encoder
from thinvoice_shared import jit
from thinvoice_shared.codec import Profile
from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Seconds, to_seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request, Timeouts
from thinvoice_train.corpora import Problem, Report, Utterance, refuse
from thinvoice_train.corpora.recordings import batches
from thinvoice_train.evaluation.conditions import AS_RECORDED, Conditions
from thinvoice_train.workers import InProcess, in_order

BATCH_SECONDS: Seconds = 60


@dataclass(frozen=True)
class Encoded:
    utterance: Utterance
    packets: tuple[Packet, ...]
    seconds: Seconds
    cpu: Seconds
    """Spent in the encoder, with its kernels compiled."""


def encode(
    corpus: Sequence[Utterance],
    profile: Profile,
    conditions: Conditions = AS_RECORDED,
    *,
    timeouts: Timeouts = Request.timeouts,
    suppress_silence: bool = True,
    executor: Executor | None = None,
    report: Report = refuse,
) -> list[Encoded]:
    """Each utterance as a stream of its own, from a cold encoder."""
    selection = conditions.select(corpus)
    groups = [{each: selection[each] for each in group} for group in batches(selection, BATCH_SECONDS)]
    new_encoder = partial(Encoder, profile=profile, timeouts=timeouts, suppress_silence=suppress_silence)
    encoded: list[Encoded] = []
    with tqdm(desc="Encoding", total=len(selection), unit="utterance", disable=None, leave=False) as bar:
        for done, problems in in_order(
            executor or InProcess(), partial(_encode, new_encoder, conditions), groups
        ):
            encoded += done
            for problem in problems:
                report(problem)
            bar.update(len(done) + len(problems))
    return sorted(encoded, key=lambda each: selection[each.utterance])


def payload_rate(encoded: Iterable[Encoded]) -> float:
    """Bits a second during speech: all bytes of the packets, over the time that they code."""
    speech = [packet for each in encoded for packet in each.packets if packet.payload]
    seconds = to_seconds(sum(packet.frames for packet in speech))
    return 8 * sum(len(packet.payload) for packet in speech) / seconds if speech else 0.0


def _encode(
    new_encoder: partial[Encoder], conditions: Conditions, selection: dict[Utterance, int]
) -> tuple[list[Encoded], list[Problem]]:
    jit.accelerate()
    swell = np.sin(np.arange(8000) ** 2 / 8000) * np.hanning(8000) ** 4
    list(new_encoder(8000).encode([swell]))  # loads the kernels, off the clock
    encoded: list[Encoded] = []
    problems: list[Problem] = []
    for utterance, samples, rate in conditions.load(selection, problems.append):
        began = time.thread_time()
        try:
            packets = tuple(new_encoder(rate).encode([samples]))
        except InputError as error:
            problems.append(Problem(utterance.id, str(error)))
        else:
            encoded.append(Encoded(utterance, packets, len(samples) / rate, time.thread_time() - began))
    return encoded, problems
