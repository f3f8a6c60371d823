"""The client against real servers, over links that break."""

import asyncio
import json
import os
import shutil
import time
from dataclasses import replace

import pytest
import trustme

from tests.bench import cuts
from tests.proxy import Proxy
from tests.server.service.running import eventually, serving
from thinvoice import AsyncClient, Client, Grammar, LinkPolicy, Request, Security
from thinvoice_shared.errors import AuthenticationError, InputError, LinkError, ModelError
from thinvoice_shared.transport import Keepalive

WATCHFUL = replace(cuts.POLICY, keepalive=Keepalive(period=0.5, timeout=1.0))


@pytest.fixture(scope="module")
def packets():
    return cuts.talk(6)


@pytest.fixture(scope="module")
def expected(server_address, packets):
    finals = cuts.finals(server_address, packets)
    assert sum(final.matched for final in finals) >= 5
    return finals


def open_streams(server):
    return server.metrics()["thinvoice_streams"]


def test_blocking_and_asyncio_clients_agree(server_address, examples):
    recording = examples / "audio/rover.flac"
    request = Request(grammar=Grammar((examples / "grammars/rover.jsgf").read_text()))

    async def ask():
        async with AsyncClient(server_address) as client:
            return await client.models(), await client.transcribe(recording, request)

    with Client(server_address) as client:
        models, finals = client.models(), client.transcribe(recording, request)
    assert "standard" in models[0].profiles
    assert [final.slots for final in finals] == [{"action": "go", "direction": "left", "steps": "three"}]
    assert asyncio.run(ask()) == (models, finals)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        (Request(model="absent"), ModelError),
        (Request(model="absent", profile="direct"), ModelError),
        (Request(profile="best"), InputError),
        (Request(grammar=Grammar("public <a> = (")), InputError),
    ],
)
def test_a_bad_request_raises_its_own_error(server_address, request_, error):
    with pytest.raises(error):
        cuts.finals(server_address, [], request_)


def test_finals_are_the_same_through_random_cuts(server_address, packets, expected):
    runs = list(cuts.through_cuts(server_address, packets, 25))
    assert runs and all(run == expected for run in runs)


@pytest.mark.slow
def test_finals_are_the_same_through_killed_workers(packets, expected):
    with serving("--workers", "2") as server:
        assert cuts.through_kills(server, packets, 3) == expected


@pytest.mark.slow
def test_both_ends_notice_a_black_hole_and_the_stream_goes_on_at_another_replica(
    server_address, packets, expected
):
    with (
        serving("--keepalive", "1", "--keepalive-timeout", "1", "--metrics", "127.0.0.1:0") as first,
        Proxy(first.address) as proxy,
        Client(proxy.address, policy=WATCHFUL) as client,
    ):
        stream = client.stream(cuts.REQUEST)
        stream.feed_packets(packets[: len(packets) // 2])
        finals = [next(stream)]
        assert open_streams(first) == 1
        proxy.black_hole, proxy.target = True, server_address
        stream.feed_in_background(packets[len(packets) // 2 :])
        eventually(lambda: open_streams(first) == 0 and proxy.connections > 1)
        proxy.black_hole = False
        proxy.cut()
        assert [*finals, *stream] == expected


@pytest.mark.slow
def test_a_stream_that_is_quiet_for_many_keepalive_periods_lives(server_address, packets, expected):
    with Proxy(server_address) as proxy, Client(proxy.address, policy=WATCHFUL) as client:
        stream = client.stream(cuts.REQUEST)
        eventually(lambda: stream.accepted)
        before = proxy.bytes_up
        time.sleep(5)
        assert proxy.bytes_up - before >= 6 * 17  # pings
        stream.feed_in_background(packets)
        assert list(stream) == expected
        assert proxy.connections == 1


@pytest.mark.slow
def test_cancelled_streams_leave_nothing_behind(server_address, packets):
    memory, files, threads = cuts.connect_and_cancel(server_address, packets, 100)
    later = cuts.connect_and_cancel(server_address, packets, 300)
    assert later[0] - memory < 3e6 and later[1] <= files + 2 and later[2] <= threads


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="needs root and iproute2")
def test_finals_are_the_same_over_a_slow_lossy_link(examples, cli, server_address):
    from tests.bench import link

    arguments = examples / "audio/commands.flac", "--grammar", examples / "grammars/commands.jsgf"
    answer, *_ = link.run(*arguments, "--realtime", outage=(3, 5), **link.BAD_LINK)
    assert (
        answer["words"]
        == json.loads(cli("transcribe", *arguments, "--json", "--server", server_address).stdout)["words"]
    )
    assert answer["text"] == "yes left stop"


@pytest.mark.slow
def test_tls_with_tokens_and_client_certificates(tmp_path, packets, expected):
    authority, stranger = trustme.CA(), trustme.CA()
    for name, pem in {
        "ca": authority.cert_pem,
        "other-ca": stranger.cert_pem,
        "server": authority.issue_cert("localhost").private_key_and_cert_chain_pem,
        "device": authority.issue_cert("device").private_key_and_cert_chain_pem,
        "tokens": trustme.Blob(b"a-token-of-thirty-two-characters\n"),
    }.items():
        pem.write_to_path(tmp_path / name)
    tls = "--tls-cert", tmp_path / "server", "--tls-key", tmp_path / "server"
    trusting = Security(ca=tmp_path / "ca")

    def recognise(server, security, host="localhost"):
        address = server.address.replace("127.0.0.1", host)
        with Client(address, security, LinkPolicy(first_contact=0)) as client:
            stream = client.stream(cuts.REQUEST)
            stream.feed_in_background(packets)
            return list(stream)

    with serving(*tls, "--tokens", tmp_path / "tokens") as server:
        good = replace(trusting, token="a-token-of-thirty-two-characters")
        assert recognise(server, good) == expected
        for security, host in [
            (replace(good, token="wrong"), "localhost"),
            (replace(good, ca=tmp_path / "other-ca"), "localhost"),
            (replace(good, ca=None, tls=True), "localhost"),
            (good, "127.0.0.1"),  # not the name in the certificate
        ]:
            with pytest.raises(AuthenticationError):
                recognise(server, security, host)
        with pytest.raises(LinkError, match="expects TLS"):
            recognise(server, Security())
    with serving(*tls, "--client-ca", tmp_path / "ca") as server:
        assert recognise(server, replace(trusting, certificate=tmp_path / "device")) == expected
        with pytest.raises(LinkError, match="client certificate"):
            recognise(server, trusting)
