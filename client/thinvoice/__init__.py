"""Speech recognition for links too thin to carry audio: the client.

import thinvoice

with thinvoice.Client("localhost:50051") as client:
    for result in client.transcribe("order.wav"):
        print(result.text)
"""

import importlib
from typing import TYPE_CHECKING

from thinvoice_shared.errors import ThinvoiceError as ThinvoiceError
from thinvoice_shared.packet import Packet as Packet
from thinvoice_shared.request import Grammar as Grammar
from thinvoice_shared.request import Request as Request
from thinvoice_shared.request import Timeouts as Timeouts
from thinvoice_shared.results import Ending as Ending
from thinvoice_shared.results import Result as Result

if TYPE_CHECKING:
    from thinvoice.aio import AsyncClient as AsyncClient
    from thinvoice.audio import Microphone as Microphone
    from thinvoice.audio import open_audio as open_audio
    from thinvoice.client import Client as Client
    from thinvoice.encoder import Encoder as Encoder
    from thinvoice.link.policy import LinkPolicy as LinkPolicy
    from thinvoice.link.security import Security as Security
    from thinvoice.local_server import LocalServer as LocalServer
    from thinvoice.stream import Stream as Stream

# These bring in NumPy or gRPC, which `thinvoice --help` and a device that only encodes should not pay for.
_LAZY = {
    "AsyncClient": "aio",
    "Client": "client",
    "Encoder": "encoder",
    "LinkPolicy": "link.policy",
    "LocalServer": "local_server",
    "Microphone": "audio",
    "Security": "link.security",
    "Stream": "stream",
    "open_audio": "audio",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'thinvoice' has no attribute {name!r}")
    return getattr(importlib.import_module(f"thinvoice.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
