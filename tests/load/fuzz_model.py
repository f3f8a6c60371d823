"""Damage the default model at random, then load and use it under a memory cap.

    python -m tests.load.fuzz_model FIRST_SEED STOP_SEED

The only acceptable ends are results or a ThinvoiceError. Each case runs in a fork, so a crash or a hang is a
finding like any other. With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, so is a stray index.
"""

import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.server.service.calls import packets_of
from thinvoice_server import recognition
from thinvoice_server.model import BUNDLED, DEFAULT_MODEL, DESCRIPTION_FILE, Model, checksums
from thinvoice_server.search.compiler import compile_language
from thinvoice_server.tensors import load_tensors, save_tensors
from thinvoice_shared.errors import ThinvoiceError
from thinvoice_shared.request import Grammar, Request

ORIGINAL = BUNDLED / DEFAULT_MODEL
HEADROOM = 1 << 30
PATIENCE = 60
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    7,
    2**31,
    10**30,
    -1e30,
    0.5,
    float("nan"),
    "",
    "a",
    [],
    {},
    [[]],
    {"a": 1},
]
GRAMMAR = Grammar("yes\nleft\nstop\nzoglifant", "phrases")


def damage_json(node, chance):
    """Changes one value, at any depth, in place."""
    key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if node[key] and isinstance(node[key], dict | list) and chance.random() < 0.85:
        return f"{key}.{damage_json(node[key], chance)}"
    if chance.random() < 0.15:
        del node[key]
        return f"{key} removed"
    node[key] = chance.choice(ODD_VALUES)
    return f"{key} = {node[key]!r}"


def damage_array(array, chance):
    """A description, and the new array."""
    changed, limits = array.copy(), (np.finfo if array.dtype.kind == "f" else np.iinfo)
    extremes = [True, False] if array.dtype == bool else [0, limits(array.dtype).min, limits(array.dtype).max]
    value = chance.choice(extremes + [np.nan] * (array.dtype.kind == "f"))
    match chance.randrange(8) if array.size and array.ndim else 0:
        case 0:
            return "retyped", array.astype(np.float64)
        case 1:
            return "reshaped", array.ravel() if array.ndim > 1 else array[None]
        case 2:
            axis, length = chance.randrange(array.ndim), chance.choice([0, 1, -1])
            return f"cut to {length} on axis {axis}", array[(slice(None),) * axis + (slice(length),)]
        case 3:
            return "reversed", array[::-1]
        case 4:
            return f"all {value}", np.full_like(array, value)
        case 5:
            changed.flat[-1] = value
            return f"last {value}", changed
        case 6:
            return "all its largest", np.full_like(array, array.max())
        case _:
            changed.flat[chance.randrange(array.size)] = value
            return f"one {value}", changed


def damage(folder, chance):
    """Fill the folder with the model, one file of it damaged. Returns what was done."""
    victim = chance.choice([ORIGINAL / DESCRIPTION_FILE, *2 * sorted(ORIGINAL.glob("*.safetensors"))])
    for path in set(ORIGINAL.iterdir()) - {victim}:
        (folder / path.name).symlink_to(path)
    copy = folder / victim.name
    if chance.random() < 0.15:
        contents = bytearray(victim.read_bytes())
        where = chance.randrange(min(len(contents), 2000))
        contents[where] ^= 1 << chance.randrange(8)
        copy.write_bytes(contents[: chance.choice([None, None, where, len(contents) // 2])])
        return f"{victim.name}: byte {where} changed, perhaps cut short"
    if victim.name == DESCRIPTION_FILE:
        description = json.loads(victim.read_text())
        done = damage_json(description, chance)
        copy.write_text(json.dumps(description))
        return f"{victim.name}: {done}"
    tensors = load_tensors(victim)
    name = chance.choice(sorted(tensors))
    done, tensors[name] = damage_array(tensors[name], chance)
    save_tensors(copy, tensors)
    description = json.loads((folder / DESCRIPTION_FILE).read_text())
    (folder / DESCRIPTION_FILE).unlink()  # a link to the original
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description | {"checksums": checksums(folder)}))
    return f"{victim.name}: {name} {done}"


def use(folder):
    model = Model.load(folder)
    request = Request(max_alternatives=3, articulation=model.articulation is not None)
    for grammar in (None, Grammar("yes\nleft\nstop", "phrases"), GRAMMAR):
        recognition.recognise(model, compile_language(model, grammar), request, packets_of("commands"))


def use_capped(folder):
    cap = psutil.Process().memory_info().vms + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    with suppress(ThinvoiceError):
        use(folder)


def findings(seeds):
    warnings.simplefilter("ignore", RuntimeWarning)
    recognition.warm_up(Model.load())
    with suppress(ThinvoiceError):  # a model without letter-to-sound rules refuses the last grammar
        use(ORIGINAL)
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            done = damage(Path(folder), random.Random(seed))
            case = multiprocessing.get_context("fork").Process(target=use_capped, args=(folder,))
            case.start()
            case.join(PATIENCE)
            if case.exitcode != 0:
                yield f"seed {seed}, {done}: " + (
                    "hung" if case.exitcode is None else f"exit {case.exitcode}"
                )
                case.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache  # graphs of damaged models are not for keeping
        found = 0
        for finding in findings(range(*map(int, sys.argv[1:]))):
            print(finding, flush=True)
            found += 1
    sys.exit(bool(found))
