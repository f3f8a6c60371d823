"""The frozen test vectors, against our codec and against a decoder in C that follows docs/bitstream.md."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from thinvoice_shared.codec import PROFILES, DirectProfile, entropy, tables
from thinvoice_shared.errors import InputError

FOLDER = Path(__file__).with_name("bitstream")
VECTORS = [json.loads(line) for line in (FOLDER / "vectors.jsonl").read_text().splitlines()]


def profile_of(vector):
    if vector["profile"] == "direct":
        return DirectProfile(np.zeros((39, vector["levels"] - 1)))
    return PROFILES[vector["profile"]]


def test_the_tables_are_frozen():
    """Devices and models depend on every number. Other tables need another version."""
    numbers = json.dumps(json.loads(tables.PATH.read_bytes()), sort_keys=True).encode()
    assert (tables.built_in().version, hashlib.sha256(numbers).hexdigest()[:16]) == (1, "a24d60485b9db6ff")


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector['profile']}-{vector['frames']}")
def test_vector(vector):
    profile, frames, payload = profile_of(vector), vector["frames"], bytes.fromhex(vector["payload"])
    assert profile.decode(payload).tolist() == vector["decoded"]
    assert entropy.encode(frames, np.array(vector["values"]), *profile._entropy_model(frames)) == payload
    if "statics" in vector:
        assert profile.encode(np.array(vector["statics"])) == payload


def tables_in_c():
    fields = json.loads(tables.PATH.read_bytes())

    def numbers(table):
        return "{" + ",".join(map(str, np.ravel(table))) + "}"

    def arrays(owner, *names):
        return ",".join(f"(const int32_t[]){numbers(owner[name])}" for name in names)

    lines = [f"static const int32_t edges[] = {numbers(fields['edges'])};"]
    for name, profile in fields["profiles"].items():
        profile["frequencies"] = fields["frequencies"][name]
        grids = ",".join(
            f"{{{len(grid['steps'])},{arrays(grid, 'cosines', 'first', 'further', 'weights')}}}"
            for grid in profile["grids"]
        )
        shared = arrays(profile, "frequencies", "mean", "synthesis")
        lines.append(f"const struct transform {name} = {{{shared},{{{grids}}}}};")
    return "\n".join(lines)


def mutations(payload, random):
    yield payload + b"\0"
    yield payload[:-1] or b"\xff"
    for _ in range(10):
        damaged = bytearray(payload)
        damaged[random.integers(len(payload))] ^= 1 << random.integers(8)
        yield bytes(damaged)


@pytest.mark.slow
@pytest.mark.parametrize(
    "tools", [["cc"], ["aarch64-linux-gnu-gcc", "qemu-aarch64"]], ids=["host", "aarch64"]
)
def test_a_decoder_in_c_agrees(tools, tmp_path):
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {' and '.join(tools)}")
    compiler, *emulator = tools
    (tmp_path / "tables.h").write_text(tables_in_c())
    flags = ["-std=c99", "-O2", "-Wall", "-Werror", "-static", "-I", tmp_path]
    subprocess.run([compiler, *flags, FOLDER / "decoder.c", "-o", tmp_path / "decoder"], check=True)

    cases = [(vector, bytes.fromhex(vector["payload"]), vector["decoded"]) for vector in VECTORS]
    random = np.random.default_rng(0)
    for vector, payload, _ in list(cases):
        for damaged in mutations(payload, random):
            try:
                cases.append((vector, damaged, profile_of(vector).decode(damaged)))
            except InputError:
                cases.append((vector, damaged, ["damaged"]))
    lines = "".join(f"{vector.get('levels', vector['profile'])} {data.hex()}\n" for vector, data, _ in cases)
    run = subprocess.run(
        [*emulator, tmp_path / "decoder"], input=lines, text=True, capture_output=True, check=True
    )
    answers = [line.split() for line in run.stdout.splitlines()]
    assert answers == [list(map(str, np.ravel(expected))) for *_, expected in cases]
