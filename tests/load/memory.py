"""What a live stream costs a worker in memory, and whether that grows: `python -m tests.load.memory`."""

import argparse
import itertools
from contextlib import ExitStack
from dataclasses import replace

from tests.server.service.calls import DIGITS, calling, carrying, opening, packets_of, repeated
from tests.server.service.running import eventually, heap_bytes, serving
from thinvoice_shared.frames import to_frames
from thinvoice_shared.request import Request
from thinvoice_shared.transport import REPLAY_WINDOW

KINDS = {"grammar": (DIGITS, "digits"), "dictation": (Request(), "dictation")}
FLAGS = ("--metrics", "127.0.0.1:0", "--max-load", "1000", "--idle-timeout", "3600")


def unbroken_speech(example):
    """The packets of an example without its silences. They can be repeated for ever."""
    return list(_renumbered(packet for packet in packets_of(example) if packet.payload))


def _renumbered(packets):
    position = 0
    for packet in packets:
        yield replace(packet, frame_offset=position)
        position += packet.frames


def bytes_a_stream(server, request, example, streams):
    """Growth of the worker for each of many connections that are amid their second utterance."""
    (worker,) = server.workers()
    speech = repeated(packets_of(example), 2)[:-2]
    seconds = sum(packet.frames for packet in speech if packet.payload) / 100

    def open_more(calls, count):
        goal = server.metrics()["thinvoice_speech_seconds_total"] + count * (seconds - 0.5)
        for _ in range(count):
            call = calling(server.address, opening(request), carrying(*speech), timeout=None)
            next(calls.enter_context(call).responses)
        eventually(lambda: server.metrics()["thinvoice_speech_seconds_total"] >= goal, within=600)
        return worker.memory_full_info().uss

    with ExitStack() as calls:
        before = open_more(calls, streams // 4)  # pays for what all streams share
        after = open_more(calls, streams)
        assert server.metrics()["thinvoice_streams"] == streams + streams // 4
    return (after - before) / streams


def endless_speech(server, request, example, hours):
    """Upload speech without a pause. Yields each final, and the worker's memory at that moment."""
    (worker,) = server.workers()
    packets = _renumbered(itertools.cycle(unbroken_speech(example)))
    end, sent = to_frames(hours * 3600), 0
    with calling(server.address, opening(request), timeout=None) as call:
        for response in call.responses:
            while sent < min(end, response.position + REPLAY_WINDOW):
                call.send(carrying(packet := next(packets)))
                if (sent := packet.end) >= end:
                    call.send(None)
            for final in response.results:
                yield final, heap_bytes(worker)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=400)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--kind", choices=KINDS, action="append")
    options = parser.parse_args()
    for kind in options.kind or KINDS:
        with serving(*FLAGS) as server:
            print(
                f"{kind}: {bytes_a_stream(server, *KINDS[kind], options.streams) / 1e6:.3f} MB a live stream"
            )
        with serving(*FLAGS) as server:
            memory = [heap / 1e6 for _, heap in endless_speech(server, *KINDS[kind], options.hours)]
        tenths = " ".join(f"{memory[len(memory) * n // 10 - 1]:.1f}" for n in range(1, 11))
        print(f"{kind}: worker's heap in MB after each tenth of {options.hours:g} hours of speech: {tenths}")


if __name__ == "__main__":
    main()
