"""Who may call: TLS, client certificates and tokens."""

import hashlib
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from thinvoice_server.service.address import Address
from thinvoice_server.service.settings import Settings
from thinvoice_shared.errors import AuthenticationError, InputError

SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Security:
    """The files are read and checked once, so a worker that starts later gets what the first ones got."""

    key_and_chain: tuple[bytes, bytes] | None = field(default=None, repr=False)
    client_ca: bytes | None = None
    token_digests: frozenset[bytes] = frozenset()
    """Comparing digests keeps the time of a refusal from saying how much of a token was right."""

    @classmethod
    def read(cls, settings: Settings, address: Address) -> "Security":
        security = cls(
            _read_certificate(settings.tls_key, settings.tls_cert),
            _read_authority(settings.client_ca) if settings.client_ca else None,
            _read_tokens(settings.tokens) if settings.tokens else frozenset(),
        )
        if security.client_ca and not security.key_and_chain:
            raise InputError("--client-ca needs --tls-cert and --tls-key")
        guarded = security.key_and_chain and (security.client_ca or security.token_digests)
        if not (address.is_loopback or guarded or settings.insecure):
            raise InputError(
                f"{address} can be reached from other machines: give --tls-cert and --tls-key with --tokens "
                "or --client-ca, or give --insecure if the network itself is private"
            )
        return security

    def add_port(self, server: grpc.aio.Server, address: Address) -> int:
        if not self.key_and_chain:
            return server.add_insecure_port(str(address))
        credentials = grpc.ssl_server_credentials(
            [self.key_and_chain], self.client_ca, require_client_auth=self.client_ca is not None
        )
        return server.add_secure_port(str(address), credentials)

    def authenticate(self, context: grpc.aio.ServicerContext) -> None:
        if not self.token_digests:
            return
        scheme, _, token = dict(context.invocation_metadata()).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationError("this server needs a token, as `authorization: Bearer TOKEN`")
        if _digest(token.strip()) not in self.token_digests:
            raise AuthenticationError("this server does not know the token")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _read_certificate(key: Path | None, chain: Path | None) -> tuple[bytes, bytes] | None:
    if not key and not chain:
        return None
    if not key or not chain:
        raise InputError("--tls-cert and --tls-key go together")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password=b"")
    except OSError as error:
        raise InputError(
            f"{chain} and {key} are not a PEM certificate and its unencrypted key: {error}"
        ) from error
    return key.read_bytes(), chain.read_bytes()


def _read_authority(path: Path) -> bytes:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(path)
    except OSError as error:
        raise InputError(f"{path} holds no PEM certificate: {error}") from error
    return path.read_bytes()


def _read_tokens(path: Path) -> frozenset[bytes]:
    """One token a line; `#` after a space or at the start of a line begins a comment."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    digests = set()
    for number, line in enumerate(lines, 1):
        token, *rest = line.split() or ["#"]
        if token.startswith("#"):
            continue
        if len(token) < SHORTEST_TOKEN or not token.isascii() or (rest and not rest[0].startswith("#")):
            raise InputError(
                f"{path}, line {number}: a token is {SHORTEST_TOKEN} or more ASCII characters with no space; "
                "make one with `openssl rand -hex 16`, and put # before a comment"
            )
        digests.add(_digest(token))
    if not digests:
        raise InputError(f"{path} holds no token")
    return frozenset(digests)
