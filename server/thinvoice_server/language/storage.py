"""Versioned safetensors files of named vectors, in which this package keeps its models."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from thinvoice_server.tensors import check_array, load_tensors, save_tensors
from thinvoice_shared.errors import ModelError

FORMAT = 1


def save_vectors(path: Path, vectors: Mapping[str, NDArray]) -> None:
    save_tensors(path, {"format": np.array([FORMAT], np.int32), **vectors})


def load_vectors(path: Path, layout: Mapping[str, type]) -> dict[str, NDArray]:
    """The vectors that `layout` names, memory-mapped, each of the type that it gives."""
    stored = load_tensors(path)
    if "format" not in stored or stored["format"].tolist() != [FORMAT]:
        raise ModelError(f"{path} is not in format {FORMAT}, which this version reads; build the model again")
    for name, dtype in layout.items():
        if name not in stored:
            raise ModelError(f"{path} is damaged: it has no {name!r}")
        check_array(f"{name!r} in {path}", stored[name], dtype, (None,))
    return {name: stored[name] for name in layout}


def pack_lines(lines: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(f"{line}\n" for line in lines).encode(), np.uint8)


def unpack_lines(packed: NDArray[np.uint8], path: Path) -> list[str]:
    try:
        return packed.tobytes().decode().split("\n")[:-1]
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is damaged: its words are not UTF-8") from error
