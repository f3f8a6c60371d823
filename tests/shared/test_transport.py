import re
from pathlib import Path

import pytest
from grpc._cython import cygrpc

from tests.conftest import ROOT
from thinvoice_shared.address import join_address, split_address
from thinvoice_shared.errors import InputError


def test_grpc_knows_each_option_that_we_set():
    """It passes over a name that it does not know, without a word."""
    sources = [path for package in ("shared", "client", "server") for path in (ROOT / package).rglob("*.py")]
    names = {name for path in sources for name in re.findall(rb'"(grpc\.[\w.]+)"', path.read_bytes())}
    library = Path(cygrpc.__file__).read_bytes()
    assert len(names) > 10
    assert [name for name in names if name + b"\0" not in library] == []


@pytest.mark.parametrize(
    ("text", "parts"), [("asr.example.com:443", ("asr.example.com", 443)), ("[::1]:0", ("::1", 0))]
)
def test_an_address_splits_and_joins(text, parts):
    assert split_address(text) == parts
    assert join_address(*parts) == text


@pytest.mark.parametrize("text", ["50051", ":50051", "host", "host:65536", "::1:50051", "tcp://host:1"])
def test_what_is_not_an_address(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        split_address(text)
