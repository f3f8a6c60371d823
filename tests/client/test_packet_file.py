import io
import signal
import subprocess
import time
import zlib

import numpy as np
import pytest

from tests.conftest import THINVOICE
from thinvoice import audio, packet_file
from thinvoice.encoder import Encoder
from thinvoice_shared.codec import PROFILES, DirectProfile
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.packet import Packet

LOW = PROFILES["low"]


def spoken(offset, frames=48):
    return Packet(offset, frames, LOW.encode(np.random.default_rng(offset).normal(0, 8, (frames, 13))))


PACKETS = [Packet(0, 300), spoken(300), spoken(348), spoken(396), spoken(444, 20), Packet(464, 70)]


def stored(packets=PACKETS, profile=LOW):
    file = io.BytesIO()
    assert packet_file.write(file, profile, packets) == len(file.getvalue())
    return file.getvalue()


def parse(data):
    found = packet_file.parse(bytes(data), "a.tvp")
    assert [packet.frame_offset for packet in found.packets] == [0, *(each.end for each in found.packets)][
        :-1
    ]
    return found


def damaged(*packets):
    data = stored()
    for packet in packets:
        data = data.replace(packet.payload, packet.payload[:5] + packet.payload[6:])
    return data


def test_a_whole_file_gives_its_packets_back():
    assert parse(stored()) == packet_file.Stored(LOW, PACKETS, [])
    assert parse(stored([])) == packet_file.Stored(LOW, [], [])


def test_the_layout_is_the_documented_one():
    header = b"\x89TVP\x01low-1\x00"
    records = [bytes.fromhex("a51e 00000000 0204 2c01"), bytes.fromhex("a51e 2c010000 0008")]
    expected = header + zlib.crc32(header).to_bytes(4, "little")
    expected += b"".join(record + zlib.crc32(header + record).to_bytes(4, "little") for record in records)
    assert stored([Packet(0, 100), Packet(100, 200)]) == expected


def test_a_short_gap_repeats_the_nearest_frames():
    found = parse(damaged(PACKETS[2]))
    assert found.warnings == ["a.tvp: 3.48 to 3.96 s is missing, and was concealed"]
    assert found.packets[:2] + found.packets[3:] == PACKETS[:2] + PACKETS[3:]
    before, gap, after = (LOW.decode(packet.payload) / 64 for packet in found.packets[1:4])
    apart = np.linalg.norm(before[-1] - after[0])
    assert np.linalg.norm(gap[:16].mean(axis=0) - before[-1]) < apart / 3
    assert np.linalg.norm(gap[-16:].mean(axis=0) - after[0]) < apart / 3


def test_a_long_gap_counts_as_silence():
    found = parse(damaged(PACKETS[2], PACKETS[3]))
    assert found.packets == [*PACKETS[:2], Packet(348, 96), *PACKETS[4:]]
    assert found.warnings == ["a.tvp: 3.48 to 4.44 s is missing, and was taken for silence"]


def test_a_file_cut_anywhere_gives_the_packets_before_the_cut():
    data = stored()
    for cut in range(15, len(data)):
        found = parse(data[:cut])
        assert found.packets == PACKETS[: len(found.packets)]
        assert all(packet in found.packets for packet in PACKETS[1:5] if packet.payload in data[: cut - 4])
        assert "cut short" in found.warnings[0]


def test_one_bad_byte_costs_one_record_at_most_and_is_reported():
    data = stored()
    for index in range(len(data)):
        found = parse(data[:index] + bytes([data[index] ^ 0x5A]) + data[index + 1 :])
        lost = [packet for packet in PACKETS if packet not in found.packets]
        assert found.profile is LOW
        assert len(lost) <= 1
        assert found.warnings or not lost


def test_records_may_come_twice_and_out_of_order():
    header, *records = stored().split(b"\xa5\x1e")
    assert parse(b"\xa5\x1e".join([header, *reversed(records), *records])) == parse(stored())


def test_joined_files_follow_one_another():
    found = parse(stored() * 2)
    assert [packet.payload for packet in found.packets] == [packet.payload for packet in PACKETS] * 2
    assert not found.warnings
    with pytest.raises(InputError, match="different profiles"):
        parse(stored() + stored([], PROFILES["standard"]))


def test_fuzzed_files_never_yield_an_undecodable_packet():
    random = np.random.default_rng(0)
    for _ in range(100):
        data = bytearray(stored())
        for start in random.integers(len(data), size=3):
            data[start : start + random.integers(30)] = random.bytes(random.integers(30))
        for packet in parse(data).packets:
            assert not packet.payload or packet in PACKETS or len(LOW.decode(packet.payload)) == packet.frames


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (b"\x89TVP\x02low-1\0", "version 2"),
        (b"\x89TVP\x01low-9\0", "low-9"),
        (b"RIFF", "not a file of packets"),
    ],
)
def test_what_cannot_be_read_is_named(header, cause):
    with pytest.raises(InputError, match=f"a.tvp: .*{cause}"):
        parse(header + zlib.crc32(header).to_bytes(4, "little"))


def test_limits():
    with pytest.raises(LimitError):
        parse(bytes(packet_file.MAX_BYTES + 1))
    with pytest.raises(InputError, match="direct"):
        stored([], DirectProfile(np.zeros((39, 1))))


def test_encode_stores_what_the_encoder_gives_and_overwrites_nothing(cli, examples, tmp_path):
    source, target = tmp_path / "a.flac", tmp_path / "a.tvp"
    source.write_bytes((examples / "audio/commands.flac").read_bytes())
    assert cli("encode", tmp_path / "missing.wav", source).returncode == 1
    samples, rate = audio.read(source)
    encoder = Encoder(rate)
    expected = stored(encoder.feed(samples) + encoder.finish(), encoder.profile)
    assert target.read_bytes() == expected
    assert packet_file.is_packet_file(target) and not packet_file.is_packet_file(source)

    assert cli("encode", source, "--profile", "low").returncode == 1
    assert cli("encode", source, "--out", source, "--force").returncode == 1
    assert target.read_bytes() == expected
    np.testing.assert_array_equal(audio.read(source)[0], samples)


def test_an_interrupt_ends_a_live_recording_with_a_whole_file(tmp_path):
    target = tmp_path / "live.tvp"
    command = [
        THINVOICE,
        "encode",
        "-",
        "--raw",
        "s16le:8000",
        "--keep-silence",
    ]
    with subprocess.Popen([*command, "-o", target], stdin=subprocess.PIPE, bufsize=0) as process:
        while not (target.exists() and target.stat().st_size):
            process.stdin.write(bytes(3200))
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        process.communicate(bytes(3200), timeout=30)
    assert process.returncode == 0
    found = packet_file.read(target)
    assert found.packets and not found.warnings
