"""The clip that the load tests play."""

import functools

from tests.server.service.calls import COMMANDS, EXAMPLES
from thinvoice_server.model import Model
from thinvoice_server.search.compiler import compile_language
from thinvoice_train.loadtest.clips import prepare_clip


@functools.cache
def commands_clip():
    model = Model.load()
    language = compile_language(model, COMMANDS.grammar)
    return prepare_clip(EXAMPLES / "audio/commands.flac", model, language, COMMANDS)
