"""All that crosses a final. Features depend on a fixed window of frames, so that is very little."""

import struct
from dataclasses import dataclass

from thinvoice_shared.errors import InputError
from thinvoice_shared.frames import Frames
from thinvoice_shared.results import Resume

_VERSION = 1
_LAYOUT = struct.Struct("<B4sQH?")
_LAST_FRAME = 1 << 48


@dataclass(frozen=True)
class ResumeToken:
    model_id: str
    """The first eight hexadecimal digits."""
    replay_from: Frames = 0
    """Features start here, to give the first searched step its left context."""
    search_from: Frames = 0
    expects_input: bool = True
    """The no-input time-out fires once for each silence."""

    def pack(self) -> Resume:
        model, context = bytes.fromhex(self.model_id), self.search_from - self.replay_from
        return Resume(
            _LAYOUT.pack(_VERSION, model, self.replay_from, context, self.expects_input), self.replay_from
        )

    @classmethod
    def unpack(cls, token: bytes) -> "ResumeToken":
        if len(token) == _LAYOUT.size:
            version, model, replay_from, context, expects_input = _LAYOUT.unpack(token)
            if version == _VERSION and replay_from < _LAST_FRAME:
                return cls(model.hex(), replay_from, replay_from + context, expects_input)
        raise InputError("the resume token is damaged or of a later version; start a new stream without it")
