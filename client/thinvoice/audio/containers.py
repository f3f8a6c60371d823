"""Names an audio file's format from its first bytes, so that it is never taken for raw samples."""

import re

HEAD_BYTES = 2048  # holds any MP3 frame and the header of the next

_SIGNATURES = {
    "WAV": rb"(RIFF|RIFX|RF64)....WAVE",
    "FLAC": rb"fLaC",
    "Ogg": rb"OggS",
    "MP3": rb"ID3[\x02-\x04]\x00",
    "AIFF": rb"FORM....AIF",
    "AU": rb"\.snd",
    "CAF": rb"caff",
    "NIST SPHERE": rb"NIST_1A",
    "M4A/MP4": rb"....ftyp",
    "WebM/Matroska": rb"\x1a\x45\xdf\xa3",
    "WMA": rb"\x30\x26\xb2\x75\x8e\x66",
    "AMR": rb"#!AMR",
}
NEED_CONVERSION = {"M4A/MP4", "WebM/Matroska", "WMA", "AMR"}

_MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG_VERSIONS = {  # second byte of a Layer III header, less its CRC bit: bit rates, and bytes × Hz / kbit/s
    0xFA: (_MPEG1_KILOBITS, 144_000),
    0xF2: (_MPEG2_KILOBITS, 144_000),  # half the samples at half the rate
    0xE2: (_MPEG2_KILOBITS, 288_000),
}


def identify(head: bytes) -> str | None:
    """The format of a file that begins with `head`, if that can be told."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    return "MP3" if _has_two_mp3_frames(head) else None


def _has_two_mp3_frames(head: bytes) -> bool:
    """An untagged MP3 has no signature, and one frame header could be a pair of quiet samples."""
    if len(head) < 3 or head[0] != 0xFF or head[1] & 0xFE not in _MPEG_VERSIONS:
        return False
    kilobits, scale = _MPEG_VERSIONS[head[1] & 0xFE]
    bit_rate, sample_rate = kilobits[head[2] >> 4], (44100, 48000, 32000, 0)[head[2] >> 2 & 3]
    if not bit_rate or not sample_rate:
        return False
    length = scale * bit_rate // sample_rate + (head[2] >> 1 & 1)
    return head[length : length + 2] == head[:2]
