"""Where grammars are compiled.

Compiling is Python that holds the interpreter for up to seconds, so a worker leaves it to two processes of
lower priority: one for small grammars, and one for large ones, which then cannot hold up the small.
"""

import asyncio
import logging
import multiprocessing
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Literal

from thinvoice_server.search.compiler import Language, compile_language
from thinvoice_server.service.catalogue import Offer, load_offer
from thinvoice_server.service.children import start_child
from thinvoice_server.service.logs import log, write_to_stderr
from thinvoice_shared.errors import BusyError, LinkError, ThinvoiceError
from thinvoice_shared.request import Grammar

SMALL_GRAMMAR = 16_000
"""Characters: about 500 phrases."""
NICENESS = 5


async def compile_in_thread(offer: Offer, grammar: Grammar) -> Language:
    """For a server with one user, who would wait longer for a process to start."""
    return await asyncio.to_thread(compile_language, offer.model, grammar)


class CompilerProcesses:
    """Forks, so make it before any use of gRPC."""

    def __init__(self) -> None:
        self._small, self._large = _Compiler(longest_queue=256), _Compiler(longest_queue=8)

    async def __call__(self, offer: Offer, grammar: Grammar) -> Language:
        compiler = self._small if len(grammar.text) <= SMALL_GRAMMAR else self._large
        return await compiler.compile(offer, grammar)


class _Compiler:
    def __init__(self, longest_queue: int) -> None:
        self._places = asyncio.Semaphore(longest_queue)
        self._courier = ThreadPoolExecutor(1)
        self._start("fork")

    def _start(self, by: Literal["fork", "spawn"]) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        with far_end:
            self._process = start_child(_compile_for_ever, far_end, by=by)

    async def compile(self, offer: Offer, grammar: Grammar) -> Language:
        if self._places.locked():
            raise BusyError("the server has too many grammars to compile: try again later")
        async with self._places:
            return await asyncio.wrap_future(self._courier.submit(self._ask, offer.source, grammar))

    def _ask(self, source: str, grammar: Grammar) -> Language:
        if not self._process.is_alive():
            log("compiler_died", logging.ERROR, exit_code=self._process.exitcode)
            self._start("spawn")
        try:
            self._pipe.send((source, grammar))
            answer = pickle.loads(self._pipe.recv_bytes())
        except (EOFError, OSError) as error:
            self._process.join()
            raise LinkError("the server's grammar compiler stopped") from error
        if isinstance(answer, ThinvoiceError):
            raise answer
        return answer


def _compile_for_ever(pipe: Connection) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a draining worker may still need us
    os.nice(NICENESS)
    write_to_stderr("error")
    while True:
        try:
            source, grammar = pipe.recv()
        except EOFError:
            return
        try:
            # Protocol 5 keeps arrays read-only; writable ones would make Numba compile its kernels anew.
            pipe.send_bytes(pickle.dumps(compile_language(load_offer(source).model, grammar), protocol=5))
        except ThinvoiceError as error:
            pipe.send(error)
        except Exception as fault:
            log("fault", logging.ERROR, fault)
            pipe.send(ThinvoiceError("the server failed on this grammar; its log says where"))
