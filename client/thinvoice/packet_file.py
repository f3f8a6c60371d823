"""Packets in a file, for links that store and forward. docs/bitstream.md gives the layout.

Each record has a sync mark, a frame offset and a checksum, so a reader finds its way back after damage and
knows what it lost. The checksum also covers the profile's id, so that even the header may be lost.
"""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from thinvoice_shared.codec import FEATURE_SCALE, PACKET_FRAMES, PROFILES, Profile
from thinvoice_shared.errors import InputError, LimitError
from thinvoice_shared.frames import Frames, to_seconds
from thinvoice_shared.packet import Packet

SUFFIX = ".tvp"
VERSION = 1
MAX_BYTES = 64 << 20  # a hundred hours of speech
LONGEST_CONCEALED: Frames = PACKET_FRAMES
MOST_WARNINGS = 20

_MAGIC = b"\x89TVP"
_HEADER = re.compile(re.escape(_MAGIC) + rb"(?P<version>.)(?P<id>[!-~]{1,64})\0(?P<check>.{4})", re.DOTALL)
_SYNC = b"\xa5\x1e"
_FIELDS = struct.Struct("<2sIH")  # sync mark, frame offset, kind and length of the body
_LENGTH_BITS = 10


class _Kind(IntEnum):
    SPEECH = 0
    SILENCE = 1
    END = 2


class _Record(NamedTuple):
    frame_offset: Frames
    kind: int
    body: bytes


@dataclass(frozen=True)
class Stored:
    """What could be read from a file."""

    profile: Profile
    packets: list[Packet]
    """Contiguous from frame 0. Short gaps are concealed, and longer ones count as silence."""
    warnings: list[str]
    """What is missing, in words. Empty for a whole file."""


def write(file: BinaryIO, profile: Profile, packets: Iterable[Packet]) -> int:
    """Store packets as they come, and return the size in bytes. Counts in a row become one record."""
    if profile not in PROFILES.values():
        raise InputError(f"only {' and '.join(PROFILES)} packets can be stored, not {profile.name} ones")
    header = _header(profile.id)
    size = file.write(header + _check(header))

    def put(frame_offset: Frames, kind: _Kind, body: bytes = b"") -> None:
        nonlocal size
        record = _FIELDS.pack(_SYNC, frame_offset, kind << _LENGTH_BITS | len(body)) + body
        size += file.write(record + _check(header + record))

    def put_silence(start: Frames, stop: Frames) -> None:
        if start < stop:
            put(start, _Kind.SILENCE, (stop - start).to_bytes(4, "little").rstrip(b"\0"))

    written = end = 0
    for packet in packets:
        if packet.frame_offset != end:
            raise InputError(
                f"a packet starts at frame {packet.frame_offset}, but the last one ended at {end}"
            )
        end = packet.end
        if packet.payload:
            put_silence(written, packet.frame_offset)
            put(packet.frame_offset, _Kind.SPEECH, packet.payload)
            file.flush()
            written = end
    put_silence(written, end)
    put(end, _Kind.END)
    file.flush()
    return size


def is_packet_file(path: str | Path) -> bool:
    """By its first bytes or, since those may be damaged, by its suffix. Pipes are left unread."""
    path = Path(path)
    try:
        if path.suffix.lower() == SUFFIX or not path.is_file():
            return path.suffix.lower() == SUFFIX
        with path.open("rb") as file:
            return file.read(len(_MAGIC)) == _MAGIC
    except OSError:
        return False


def read(path: str | Path) -> Stored:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return parse(data, str(path))


def parse(data: bytes, name: str) -> Stored:
    """Read what `write` wrote. Files that were joined end to end follow one another in time."""
    if len(data) > MAX_BYTES:
        raise LimitError(f"{name}: a file of packets may hold {MAX_BYTES >> 20} MB at most")
    headers = [header for header in _HEADER.finditer(data) if header["check"] == _check(header[0][:-4])]
    profile = _find_profile(data, headers, name)
    timeline = _Timeline(profile)
    for start, stop in pairwise(sorted({0, len(data), *(header.start() for header in headers)})):
        records = sorted(_records(data[start:stop], profile))
        if records or start > 0 or stop == len(data):
            timeline.extend(records)
    warnings = timeline.warnings[:MOST_WARNINGS]
    if len(timeline.warnings) > MOST_WARNINGS:
        warnings.append(f"and {len(timeline.warnings) - MOST_WARNINGS} more stretches are missing")
    return Stored(profile, timeline.packets, [f"{name}: {warning}" for warning in warnings])


def _header(profile_id: str) -> bytes:
    return _MAGIC + bytes([VERSION]) + profile_id.encode("ascii") + b"\0"


def _check(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _find_profile(data: bytes, headers: list[re.Match[bytes]], name: str) -> Profile:
    known = {profile.id: profile for profile in PROFILES.values()}
    for header in headers:
        if (version := ord(header["version"])) != VERSION:
            raise InputError(
                f"{name}: its format is version {version}; this thinvoice reads version {VERSION}"
            )
        if header["id"].decode() not in known:
            raise InputError(
                f"{name}: its profile is {header['id'].decode()}; this thinvoice has {', '.join(known)}"
            )
    named = {header["id"].decode() for header in headers}
    found = named | {each for each in known.keys() - named if next(_records(data, known[each]), None)}
    if not found:
        raise InputError(f"{name}: not a file of packets from `thinvoice encode`, or damaged throughout")
    if len(found) > 1:
        raise InputError(f"{name}: joins files of different profiles, {' and '.join(sorted(found))}")
    return known[found.pop()]


def _records(data: bytes, profile: Profile) -> Iterator[_Record]:
    """Every record whose checksum holds."""
    header = _header(profile.id)
    start = 0
    while 0 <= (start := data.find(_SYNC, start)) <= len(data) - _FIELDS.size:
        _, frame_offset, kind_and_length = _FIELDS.unpack_from(data, start)
        kind, length = divmod(kind_and_length, 1 << _LENGTH_BITS)
        end = start + _FIELDS.size + length
        plausible = {_Kind.SPEECH: length > 0, _Kind.SILENCE: 0 < length <= 4, _Kind.END: length == 0}
        if plausible.get(kind) and data[end : end + 4] == _check(header + data[start:end]):
            yield _Record(frame_offset, kind, data[end - length : end])
            start = end + 4
        else:
            start += 1


class _Timeline:
    """Lays records end to end, and fills the gaps between them."""

    def __init__(self, profile: Profile) -> None:
        self.packets: list[Packet] = []
        self.warnings: list[str] = []
        self._profile = profile

    @property
    def _end(self) -> Frames:
        return self.packets[-1].end if self.packets else 0

    def extend(self, records: list[_Record]) -> None:
        """Add one file's records, which are in order of their offsets."""
        base = self._end
        for record, before in zip(records, [None, *records], strict=False):
            if record == before:
                continue
            packet = self._packet(record, base)
            if packet.frame_offset < self._end:
                self.warnings.append(
                    f"two packets claim {_span(packet.frame_offset, packet.end)}; kept the first"
                )
                continue
            if packet.frame_offset > self._end:
                self._fill(packet)
            if packet.frames:
                self.packets.append(packet)
        if not records or records[-1].kind != _Kind.END:
            self.warnings.append(f"cut short: whatever came after {to_seconds(self._end):.2f} s is missing")

    def _packet(self, record: _Record, base: Frames) -> Packet:
        if record.kind == _Kind.SPEECH:
            return Packet(base + record.frame_offset, self._profile.frame_count(record.body), record.body)
        return Packet(base + record.frame_offset, int.from_bytes(record.body, "little"))

    def _fill(self, after: Packet) -> None:
        """Bridge the gap up to `after`. As in ES 201 108, each frame repeats the nearest good one."""
        gap = Packet(self._end, after.frame_offset - self._end)
        sides = [(packet, -1) for packet in self.packets[-1:]] + [(after, 0)]
        sides = [(packet, edge) for packet, edge in sides if packet.payload]
        concealed = sides and gap.frames <= LONGEST_CONCEALED
        if concealed:
            nearest = np.array([self._profile.decode(packet.payload)[edge] for packet, edge in sides])
            frames = nearest[np.arange(gap.frames) * len(sides) // gap.frames]
            gap = replace(gap, payload=self._profile.encode(frames / FEATURE_SCALE))
        self.packets.append(gap)
        remedy = "concealed" if concealed else "taken for silence"
        self.warnings.append(f"{_span(gap.frame_offset, gap.end)} is missing, and was {remedy}")


def _span(start: Frames, end: Frames) -> str:
    return f"{to_seconds(start):.2f} to {to_seconds(end):.2f} s"
