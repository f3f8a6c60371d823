"""These only read settings. No connection is made."""

import pytest

from thinvoice import Security
from thinvoice_shared.errors import InputError


@pytest.mark.parametrize(
    "address", ["localhost:1", "LOCALHOST:1", "127.0.0.1:50051", "127.9.9.9:1", "[::1]:1"]
)
def test_loopback_needs_no_tls(address):
    assert not Security(token="secret").uses_tls(address)
    assert Security(ca="ca.pem").uses_tls(address)


@pytest.mark.parametrize("address", ["asr.invalid:443", "localhost.invalid:1", "127.0.0.1.invalid:1"])
def test_elsewhere_tls_is_the_default_and_a_token_never_goes_without_it(address):
    assert Security().uses_tls(address)
    assert not Security(tls=False).uses_tls(address)
    with pytest.raises(InputError, match="in clear"):
        Security(tls=False, token="secret").uses_tls(address)


@pytest.mark.parametrize(
    "address", ["", "localhost", "localhost:0", "localhost:70000", "http://localhost:1", "::1:5"]
)
def test_a_malformed_address_is_explained(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        Security().uses_tls(address)


def test_a_token_is_never_shown():
    security = Security(token="top\nsecret")
    with pytest.raises(InputError) as refusal:
        security.uses_tls("localhost:1")
    assert "secret" not in repr(security) + str(refusal.value)


@pytest.mark.parametrize("setting", ["ca", "certificate"])
def test_a_file_that_is_not_pem_is_named(setting, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(InputError, match=r"notes\.txt"):
        Security(**{setting: tmp_path / "notes.txt"}).pems()
