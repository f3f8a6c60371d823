"""Named arrays in safetensors files, memory-mapped so that workers share one copy of a model."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from thinvoice_server.files import written_whole
from thinvoice_shared.errors import ModelError

_HEADER_LENGTH_BYTES = 8
_DTYPES = {
    "BOOL": "?", "U8": "u1", "I8": "i1", "U16": "<u2", "I16": "<i2", "U32": "<u4", "I32": "<i4",
    "U64": "<u8", "I64": "<i8", "F16": "<f2", "F32": "<f4", "F64": "<f8",
}  # fmt: skip


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    with written_whole(path) as file:
        file.write(save({name: np.ascontiguousarray(array) for name, array in tensors.items()}))


def load_tensors(path: Path) -> dict[str, np.ndarray]:
    """Read-only views of a file's arrays. The library checks the layout; its own loader would copy."""
    try:
        with safe_open(path, "numpy") as checked:
            names = checked.keys()
        contents = np.asarray(np.memmap(path, mode="r"))
        data_start = _HEADER_LENGTH_BYTES + int.from_bytes(contents[:_HEADER_LENGTH_BYTES], "little")
        header = json.loads(contents[_HEADER_LENGTH_BYTES:data_start].tobytes())
        data = contents[data_start:]
        return {
            name: data[slice(*header[name]["data_offsets"])]
            .view(_DTYPES[header[name]["dtype"]])
            .reshape(header[name]["shape"])
            for name in names
        }
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"{path} cannot be read ({error}); copy or train the model again") from error


def frozen(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """A read-only view. Numba compiles once for each mix of flags, so built arrays match loaded ones."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def check_array(name: str, array: np.ndarray, dtype: type, shape: tuple[int | None, ...]) -> None:
    """Kernels check no bounds, so what comes from a file is checked first. None is any length."""
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ModelError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")


def check_range(name: str, array: np.ndarray, low: float, high: float) -> None:
    if array.size and not low <= array.min() <= array.max() <= high:
        raise ModelError(f"{name} holds values outside {low}..{high}")
