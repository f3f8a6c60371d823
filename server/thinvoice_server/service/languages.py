"""Compiled grammars by model and hash. The least recently used go first."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from thinvoice_server.search.compiler import Language
from thinvoice_server.service.catalogue import Offer
from thinvoice_server.service.tally import Tally
from thinvoice_shared.errors import UnknownGrammarError
from thinvoice_shared.request import Grammar
from thinvoice_shared.wire import grammar_hash

Compile = Callable[[Offer, Grammar], Awaitable[Language]]
_Key = tuple[Offer, bytes]

ENTRY_BYTES = 16_000
BYTES_A_CHARACTER = 20
"""Charged beside a language's graph, for its words and what finds its tags."""


class Languages:
    def __init__(self, compiler: Compile, capacity_bytes: int, tally: Tally) -> None:
        self._compiler = compiler
        self._capacity = capacity_bytes
        self._tally = tally
        self._kept: OrderedDict[_Key, tuple[Language, int]] = OrderedDict()
        self._compiling: dict[_Key, asyncio.Task[Language]] = {}

    async def find(self, offer: Offer, grammar: Grammar | None, named_hash: bytes) -> Language:
        """The language of a request that sent its grammar, or named it, or did neither."""
        if grammar is None and not named_hash:
            return offer.own_language
        key = offer, grammar_hash(grammar) if grammar else named_hash
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key][0]
        if key not in self._compiling:
            if grammar is None:
                raise UnknownGrammarError(
                    "this server does not have the grammar with that hash: send its text"
                )
            self._compiling[key] = asyncio.create_task(self._compile(key, grammar))
        # The work goes on if this caller's link breaks: it will be back, and others may be waiting.
        return await asyncio.shield(self._compiling[key])

    async def _compile(self, key: _Key, grammar: Grammar) -> Language:
        try:
            language = await self._compiler(key[0], grammar)
        finally:
            del self._compiling[key]
        size = language.nbytes + ENTRY_BYTES + BYTES_A_CHARACTER * len(grammar.text)
        self._kept[key] = language, size
        self._tally.grammars_compiled += 1
        self._tally.grammar_bytes += size
        while self._tally.grammar_bytes > self._capacity and len(self._kept) > 1:
            _, freed = self._kept.pop(next(iter(self._kept)))
            self._tally.grammar_bytes -= freed
        return language
