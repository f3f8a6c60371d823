import itertools
import random

import pytest

from thinvoice.link.replay import ReplayBuffer
from thinvoice_shared.errors import InputError
from thinvoice_shared.packet import Packet
from thinvoice_shared.results import Span
from thinvoice_shared.transport import REPLAY_WINDOW


def filled(packets, limit=300.0):
    buffer = ReplayBuffer(limit)
    for index in range(packets):
        buffer.add(Packet(50 * index, 50, b"x"), now=index / 2)
    return buffer


def test_the_window_opens_as_the_server_advances():
    buffer = filled(100)
    assert buffer.take(1000)[-1].end == REPLAY_WINDOW
    assert buffer.take(1000) == []
    buffer.acknowledge(520)
    assert buffer.take(1000)[-1].end == REPLAY_WINDOW + 500


def test_a_new_call_starts_with_the_packet_that_holds_the_resume_frame():
    buffer = filled(10)
    buffer.take(1000)
    buffer.release(120)
    buffer.rewind()
    assert buffer.take(1) == [Packet(100, 50, b"x")]


def test_a_long_silence_is_held_as_one_packet():
    buffer = ReplayBuffer(1.0)
    for index in range(100):
        buffer.add(Packet(6000 * index, 6000), now=60.0 * index)
        assert buffer.take(10) == [Packet(6000 * index, 6000)]
    buffer.rewind()
    assert buffer.take(10) == [Packet(0, 600_000)]


def test_dropped_speech_becomes_silence_so_that_times_hold():
    buffer = filled(10, limit=4.0)
    assert buffer.shed(now=5.0) == [Span(0, 50), Span(50, 100)]
    assert buffer.take(2) == [Packet(0, 100), Packet(100, 50, b"x")]


def test_speech_fed_faster_than_real_time_is_not_dropped():
    buffer = ReplayBuffer(4.0)
    for index in range(100):
        buffer.add(Packet(50 * index, 50, b"x"), now=0.0)
    assert buffer.shed(now=1.0) == []


def test_a_gap_between_packets_is_refused():
    with pytest.raises(InputError, match="the stream is at 50"):
        filled(1).add(Packet(60, 5, b"x"), now=0.0)


@pytest.mark.parametrize("seed", range(20))
def test_each_call_is_contiguous_and_carries_all_speech_that_is_still_wanted(seed):
    rng = random.Random(seed)
    buffer, wanted, call, now = ReplayBuffer(3.0), set(), [], 0.0
    for step in rng.choices(["add", "take", "final", "cut"], [20, 6, 1, 1], k=400):
        if step == "add":
            packet = Packet(buffer.end, rng.randint(1, 48), rng.choice([b"", b"x"]))
            now += packet.frames / 100
            buffer.add(packet, now)
            wanted |= {packet} if packet.payload else set()
            dropped = {span.start_frame for span in buffer.shed(now)}
            wanted = {packet for packet in wanted if packet.frame_offset not in dropped}
            assert buffer.speech == sum(packet.frames for packet in wanted) <= 300 + 48
        elif step == "take":
            call += buffer.take(rng.randint(1, 8))
            buffer.acknowledge(call[-1].end if call else 0)
        elif step == "final" and call:
            frame = rng.randint(call[0].frame_offset, call[-1].end)
            buffer.release(frame)
            wanted = {packet for packet in wanted if packet.end > frame}
        elif step == "cut":
            buffer.rewind()
            call = []
        assert all(a.end == b.frame_offset for a, b in itertools.pairwise(call))
    assert wanted <= {*call, *buffer.take(1000)}
