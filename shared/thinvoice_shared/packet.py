"""The unit that crosses the link."""

from dataclasses import dataclass

from thinvoice_shared.frames import Frames


@dataclass(frozen=True, slots=True)
class Packet:
    """Frames `frame_offset` up to `end` of a stream: coded features, or with no payload a count of silence."""

    frame_offset: Frames
    frames: Frames
    payload: bytes = b""

    @property
    def end(self) -> Frames:
        return self.frame_offset + self.frames
