import shutil
import subprocess
import sys

import pytest

from tests.server.service.calls import EXAMPLES
from thinvoice_server.model import ACOUSTICS_FILE, BUNDLED, DEFAULT_MODEL, Model
from thinvoice_shared.errors import ModelError


def test_one_flipped_bit_is_noticed(tmp_path):
    path = shutil.copytree(BUNDLED / DEFAULT_MODEL, tmp_path / "copy") / ACOUSTICS_FILE
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)
    with pytest.raises(ModelError, match=f"{ACOUSTICS_FILE} is missing, damaged"):
        Model.load(path.parent)


@pytest.mark.slow
def test_a_damaged_model_works_or_is_refused_but_never_crashes():
    command = [sys.executable, "-m", "tests.load.fuzz_model", "0", "20"]
    done = subprocess.run(command, cwd=EXAMPLES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
