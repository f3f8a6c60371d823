"""The server's side without the network: from packets to results, many streams at once."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from tqdm import tqdm

from thinvoice_server.model import Model
from thinvoice_server.recognition import Stream, drain
from thinvoice_server.search.compiler import Language
from thinvoice_shared.request import Request
from thinvoice_train.evaluation.encoding import Encoded
from thinvoice_train.evaluation.scoring import Decoded
from thinvoice_train.workers import InProcess, in_order

STREAMS_AT_ONCE = 16


def decode(
    encoded: Sequence[Encoded],
    model: Model,
    language: Language,
    request: Request | None = None,
    *,
    executor: Executor | None = None,
) -> list[Decoded]:
    """Each utterance as a cold stream. The kernels release the GIL, so an executor of threads will do.

    Call `warm_up` first if the CPU times matter.
    """
    groups = [encoded[first : first + STREAMS_AT_ONCE] for first in range(0, len(encoded), STREAMS_AT_ONCE)]
    task = partial(_decode, model, language, request or Request())
    decoded: list[Decoded] = []
    with tqdm(desc="Decoding", total=len(encoded), unit="utterance", disable=None, leave=False) as bar:
        for done in in_order(executor or InProcess(), task, groups):
            decoded += done
            bar.update(len(done))
    return decoded


def _decode(model: Model, language: Language, request: Request, encoded: Sequence[Encoded]) -> list[Decoded]:
    began = time.thread_time()
    streams = [Stream(model, language, request) for _ in encoded]
    for stream, each in zip(streams, encoded, strict=True):
        stream.push(*each.packets)
        stream.close()
    finals = drain(streams)
    cpu = (time.thread_time() - began) / len(encoded)
    return [Decoded.of(each.utterance, own, cpu) for each, own in zip(encoded, finals, strict=True)]
