"""A model's own vocabulary takes seconds to compile, so its graph is kept in the user's cache folder."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from thinvoice_server.model import Model
from thinvoice_server.search.decoding_graph import DecodingGraph
from thinvoice_server.tensors import load_tensors, save_tensors
from thinvoice_shared.errors import ModelError

_COMPILER = "compiler", "unit_graph", "state_graph", "decoding_graph"


def cached_graph(model: Model, compile_graph: Callable[[], DecodingGraph]) -> DecodingGraph:
    """The file is named by the model and by the compiler's source, so it cannot be stale."""
    if not model.id:  # it was never saved
        return compile_graph()
    sources = [Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILER]
    key = hashlib.sha256(repr((model.id, model.search, sources)).encode()).hexdigest()[:32]
    path = user_cache_path("thinvoice") / f"{key}.graph.safetensors"
    with suppress(ModelError):
        return DecodingGraph(**load_tensors(path))
    graph = compile_graph()
    with suppress(OSError):  # a read-only home costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        save_tensors(path, graph._asdict())
    return graph
