"""How long a client holds on."""

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

from thinvoice_shared.frames import Seconds

if TYPE_CHECKING:  # it would bring in gRPC before the command line has started its own server
    from thinvoice_shared.transport import Keepalive


@dataclass(frozen=True)
class LinkPolicy:
    buffer: Seconds = 300.0
    """Speech kept for sending or replay, about 150 bytes a second. Past this the oldest is dropped, once it
    has also waited this long: audio fed faster than real time is not lost for that reason."""
    give_up: Seconds = 600.0
    """Raise LinkError after this long without progress."""
    first_contact: Seconds = 1.0
    """The same for a server that has never answered, where a wrong address is the likely cause. An attempt to
    connect always runs to its end, at most 20 s."""
    reconnect: bool = True
    longest_pause: Seconds = 10.0
    """Between attempts."""
    keepalive: "Keepalive | None" = None
    """None takes the protocol's default."""

    def pause(self, failures: int) -> Seconds:
        """Doubles with each failure. Jitter keeps a fleet that was cut off together from returning so."""
        return random.uniform(0.25, 1.0) * min(self.longest_pause, 0.1 * 2 ** min(failures, 20))
