"""Who gets in, and what the logs give away."""

import json
import logging
from pathlib import Path

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.server.service.calls import connect, opening, packets_of, status_of
from tests.server.service.running import serving
from thinvoice_server.service import logs
from thinvoice_server.service.address import Address
from thinvoice_server.service.security import Security
from thinvoice_server.service.settings import Settings
from thinvoice_shared import wire
from thinvoice_shared.errors import InputError
from thinvoice_shared.request import Grammar, Request
from thinvoice_shared.v1 import recognizer_pb2 as pb
from thinvoice_shared.v1.recognizer_pb2_grpc import RecognizerStub

TOKEN = "7c1f0b9e4d2a4c55a0e3"
EVERYWHERE = Address("0.0.0.0", 50051)


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def files(authority, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    files = {name: folder / name for name in ("tls_cert", "tls_key", "client_ca", "tokens")}
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(files["tls_cert"])
    issued.private_key_pem.write_to_path(files["tls_key"])
    authority.cert_pem.write_to_path(files["client_ca"])
    files["tokens"].write_text(TOKEN)
    return files


@pytest.fixture(scope="module")
def guarded(files):
    with serving(*(f"--{name.replace('_', '-')}={path}" for name, path in files.items())) as server:
        yield server


def credentials(trusted, issuer=None):
    if issuer is None:
        return grpc.ssl_channel_credentials(trusted.cert_pem.bytes())
    own = issuer.issue_cert("device")
    return grpc.ssl_channel_credentials(
        trusted.cert_pem.bytes(), own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()
    )


def bearing(token):
    return [("authorization", f"Bearer {token}")]


def test_only_a_known_certificate_gets_a_connection(guarded, authority):
    def health(offered):
        with connect(guarded.address, offered) as channel:
            return status_of(
                lambda: health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            )

    assert health(credentials(authority, authority)) == "OK"
    for offered in (None, credentials(authority), credentials(authority, trustme.CA())):
        assert health(offered) == "UNAVAILABLE"


def test_every_call_needs_a_token(guarded, authority):
    with connect(guarded.address, credentials(authority, authority)) as channel:
        stub = RecognizerStub(channel)
        for call in (
            lambda metadata: stub.ListModels(pb.ListModelsRequest(), metadata=metadata),
            lambda metadata: stub.Recognize(pb.RecognizeRequest(config={}), metadata=metadata),
            lambda metadata: list(stub.StreamingRecognize(iter([opening(Request())]), metadata=metadata)),
        ):
            offers = [bearing(TOKEN), [], bearing(""), bearing(TOKEN[:-1]), [("authorization", TOKEN)]]
            statuses = [status_of(lambda call=call, offer=offer: call(offer)) for offer in offers]
            assert statuses == ["OK"] + 4 * ["UNAUTHENTICATED"]


def test_logs_hold_nothing_that_a_client_sent_or_got(guarded, authority):
    def recognize(request, token=TOKEN):
        packets = wire.packets_to_messages(packets_of("commands"))
        message = pb.RecognizeRequest(config=wire.request_to_message(request), packets=packets)
        with connect(guarded.address, credentials(authority, authority)) as channel:
            return RecognizerStub(channel).Recognize(message, metadata=bearing(token))

    heard = recognize(Request(grammar=Grammar("yes\nleft", "phrases")))
    assert any(result.alternatives for result in heard.results)
    assert (
        status_of(
            lambda: recognize(Request(grammar=Grammar("#JSGF V1.0; grammar g; public <a> = <secret>;")))
        )
        != "OK"
    )
    assert status_of(lambda: recognize(Request(model="secret"))) != "OK"
    assert status_of(lambda: recognize(Request(), token="secret")) != "OK"
    assert {"OK", "INVALID_ARGUMENT", "FAILED_PRECONDITION", "UNAUTHENTICATED"} <= {
        e.get("code") for e in guarded.logs()
    }
    assert not [word for word in ("yes", "left", "secret", TOKEN) if word in guarded.log_text()]


def test_a_fault_is_logged_by_type_and_place_without_its_text():
    record = logging.makeLogRecord({"name": "asyncio", "msg": "failed on a secret"})
    try:
        {}["secret"]
    except KeyError as fault:
        record.exc_info = KeyError, fault, fault.__traceback__
    line = logs.JsonLines().format(record)
    assert "secret" not in line
    assert json.loads(line)["fault"] == "KeyError"
    assert Path(__file__).name in line


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ("", False),
        ("tokens", False),
        ("tls_cert tls_key", False),
        ("tls_cert tokens", False),
        ("client_ca", False),
        ("tls_cert tls_key tokens", True),
        ("tls_cert tls_key client_ca", True),
    ],
)
def test_beyond_loopback_needs_tls_and_authentication(files, given, allowed):
    settings = Settings(**{name: files[name] for name in given.split()})
    if allowed:
        assert Security.read(settings, EVERYWHERE).key_and_chain
    else:
        with pytest.raises(InputError, match="--tls-cert"):
            Security.read(settings, EVERYWHERE)


def test_the_default_is_loopback_and_insecure_is_explicit():
    assert Security.read(Settings(), Address.resolve(Settings.listen)) == Security()
    assert Security.read(Settings(insecure=True), EVERYWHERE) == Security()
    assert [Address.resolve(text).is_loopback for text in ("localhost:1", "[::1]:1", "[::]:1")] == [
        True,
        True,
        False,
    ]


def test_files_that_are_not_what_they_should_be_are_named(files):
    for wrong in (
        {"tls_key": files["tls_cert"]},
        {"tls_cert": files["client_ca"]},
        {"client_ca": files["tokens"]},
    ):
        with pytest.raises(InputError, match=str(*wrong.values())):
            Security.read(Settings(**files | wrong), EVERYWHERE)


def test_token_files_as_people_save_them(files, tmp_path):
    def read(text):
        (tmp_path / "tokens").write_bytes(text.encode())
        return Security.read(Settings(tokens=tmp_path / "tokens"), Address("127.0.0.1", 0)).token_digests

    assert read(f"\ufeff# the fleet\r\n\r\n\t{TOKEN}  # kitchen\r\n") == read(TOKEN) != read(TOKEN + "0")
    for text, problem in [("", "no token"), ("short", "line 1"), (f"{TOKEN}\n{TOKEN} kitchen", "line 2")]:
        with pytest.raises(InputError, match=problem) as refusal:
            read(text)
        assert TOKEN not in str(refusal.value)
