"""Recordings made ready to play, so that a trial spends nothing on audio and knows the right answers."""

from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from thinvoice.audio import read
from thinvoice.encoder import Encoder
from thinvoice_server import recognition
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import Language
from thinvoice_shared import wire
from thinvoice_shared.frames import Seconds
from thinvoice_shared.packet import Packet
from thinvoice_shared.request import Request
from thinvoice_shared.results import Result
from thinvoice_shared.v1 import recognizer_pb2 as pb

CAPTURE_PERIOD: Seconds = 0.02
"""A sound card's buffer: how often a device's encoder is fed."""
TAIL_MARGIN: Seconds = 0.5


@dataclass(frozen=True)
class Final:
    message: pb.Result
    due: Seconds
    """When the device sends the last packet that this final needs."""
    speech_end: Seconds | None
    """Of its last word."""


@dataclass(frozen=True)
class Clip:
    """Times count from the start of the audio."""

    messages: list[tuple[Seconds, bytes]]
    finals: list[Final]
    seconds: Seconds
    whole: bool = True

    def until(self, seconds: Seconds) -> "Clip":
        if seconds >= self.seconds:
            return self
        messages = self.messages[: bisect_right(self.messages, seconds, key=lambda message: message[0])]
        return Clip(messages, [final for final in self.finals if final.due <= seconds], seconds, whole=False)


def bundled_examples() -> list[Path]:
    """A wheel carries them beside this file; a checkout has them in examples/."""
    here = Path(__file__).resolve()
    return sorted(here.parent.glob("examples/*.flac")) or sorted(
        here.parents[3].glob("examples/audio/*.flac")
    )


def prepare_clip(path: Path, model: Model, language: Language, request: Request) -> Clip:
    """Silence is added, so that the last utterance ends by its time-out as it would live."""
    samples, rate = read(path)
    tail = max(request.timeouts.complete, request.timeouts.incomplete) + TAIL_MARGIN
    samples = np.pad(samples, (0, round(tail * rate)))
    seconds = len(samples) / rate
    timed = _encode_live(samples, rate, Encoder(rate, model.codec(request.profile), request.timeouts))

    stream = recognition.Stream(model, language, request)
    messages, finals, position = [], [], 0
    for due, packet in timed:
        message = pb.StreamingRecognizeRequest(packets=wire.packets_to_messages([packet], position))
        messages.append((due, message.SerializeToString()))
        position = packet.end
        stream.push(packet)
        finals += _finals_so_far(stream, due)
    stream.close()
    return Clip(messages, finals + _finals_so_far(stream, seconds), seconds)


def _encode_live(samples: np.ndarray, rate: int, encoder: Encoder) -> list[tuple[Seconds, Packet]]:
    """Each packet with the moment at which a live encoder would emit it."""
    step = round(CAPTURE_PERIOD * rate)
    timed = []
    for start in range(0, len(samples), step):
        chunk = samples[start : start + step]
        timed += [((start + len(chunk)) / rate, packet) for packet in encoder.feed(chunk)]
    return timed + [(len(samples) / rate, packet) for packet in encoder.finish()]


def _finals_so_far(stream: recognition.Stream, due: Seconds) -> list[Final]:
    (finals,) = recognition.drain([stream])
    return [Final(wire.result_to_message(final), due, _speech_end(final)) for final in finals]


def _speech_end(result: Result) -> Seconds | None:
    return result.alternatives[0].words[-1].end if result.text else None
