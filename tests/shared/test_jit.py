import subprocess
import sys

import numpy as np
import pytest

from thinvoice_shared import jit


@jit.helper
def double(value):
    return 2 * value


@jit.kernel
def doubled_sum(values):
    total = 0
    for value in values:
        total += double(value)
    return total


@pytest.fixture(autouse=True)
def restore():
    was = jit.accelerated()
    yield
    jit.accelerate(was)


def test_a_kernel_and_its_helper_are_compiled_on_request_alone():
    kernel = jit.kernel(doubled_sum.plain)
    jit.accelerate(False)
    assert kernel(np.arange(4)) == 12
    assert not kernel.compiled.signatures
    assert jit.accelerate()
    assert kernel(np.arange(4)) == 12
    assert kernel.compiled.signatures


def test_without_numba_kernels_stay_plain(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert not jit.accelerate()
    assert doubled_sum([1, 2]) == 6


def test_encoding_does_not_import_numba():
    program = (
        "import sys; from thinvoice.encoder import Encoder; Encoder(8000).feed(bytes(32000)); "
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False\n"
