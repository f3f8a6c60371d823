import subprocess
import sys

import pytest

from tests.server.service.calls import EXAMPLES


@pytest.mark.slow
def test_a_damaged_model_works_or_is_refused_but_never_crashes():
    command = [sys.executable, "-m", "tests.load.fuzz_model", "0", "20"]
    done = subprocess.run(command, cwd=EXAMPLES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
