"""A server for one user: one process, no limits on load, and no language compiled before it is needed."""

import asyncio
import math
import sys
from collections.abc import Callable, Sequence

import grpc

from thinvoice_server import recognition
from thinvoice_server.service.catalogue import Catalogue
from thinvoice_server.service.compilers import compile_in_thread
from thinvoice_server.service.recognizer import Recognizer
from thinvoice_server.service.security import Security
from thinvoice_server.service.settings import Settings
from thinvoice_server.service.tally import Tally
from thinvoice_shared.transport import Keepalive, server_options

_A_DAY = 86_400.0
_NO_LIMITS = Settings(max_streams=sys.maxsize, max_load=math.inf, idle_timeout=_A_DAY)


def serve_privately(models: Sequence[str], on_ready: Callable[[str], None]) -> None:
    """Serve for ever on a free port of loopback."""

    async def serve() -> None:
        catalogue = Catalogue(models)
        recognizer = Recognizer(catalogue, compile_in_thread, _NO_LIMITS, Security(), Tally())
        options = [*server_options(Keepalive(_A_DAY)), ("grpc.so_reuseport", 0)]
        server = grpc.aio.server(handlers=[recognizer.handler()], options=options)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        on_ready(f"127.0.0.1:{port}")
        recognition.warm_up(catalogue[""].model, dictation=False)  # while the client connects
        await recognizer.run()

    asyncio.run(serve())
