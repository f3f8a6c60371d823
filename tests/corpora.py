"""Real speech and reference vectors, which are too large for the repository."""

import os
from pathlib import Path

import pytest


def data_path(name):
    """The path of `name`, such as "corpora/read-dev", under $THINVOICE_DATA; skips the test without it."""
    root = os.environ.get("THINVOICE_DATA")
    if not root:
        pytest.skip(f"needs {name}: set THINVOICE_DATA to the folder that holds corpora/ and etsi/")
    path = Path(root) / name
    if not path.exists():
        pytest.skip(f"needs {name}, which is not under THINVOICE_DATA={root}")
    return path
