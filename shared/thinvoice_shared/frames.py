"""Time. It is an integer count of 10 ms frames until it is shown to a person."""

from typing import TypeAlias

Frames: TypeAlias = int
Seconds: TypeAlias = float

FRAMES_PER_SECOND = 100


def to_seconds(frames: Frames) -> Seconds:
    return frames / FRAMES_PER_SECOND


def to_frames(seconds: Seconds) -> Frames:
    return round(seconds * FRAMES_PER_SECOND)
