"""The worked examples in the source give what they show."""

import doctest
import importlib

import pytest

from tests.conftest import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT / package).with_suffix("").parts)
    for package in ("shared", "client", "server")
    for path in sorted((ROOT / package).rglob("*.py"))
    if b">>> " in path.read_bytes()
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_of(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted and not failed
