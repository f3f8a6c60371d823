"""The feature codec: runs of frames to payloads that decode alone. docs/bitstream.md defines the bytes."""

from thinvoice_shared.codec.direct import DirectProfile, dynamics
from thinvoice_shared.codec.profile import (
    BLOCK_FRAMES,
    FEATURE_SCALE,
    PACKET_FRAMES,
    STATICS,
    Profile,
    to_fixed,
)
from thinvoice_shared.codec.transform import PROFILES, named_profile

__all__ = [
    "BLOCK_FRAMES",
    "FEATURE_SCALE",
    "PACKET_FRAMES",
    "PROFILES",
    "STATICS",
    "DirectProfile",
    "Profile",
    "dynamics",
    "named_profile",
    "to_fixed",
]
