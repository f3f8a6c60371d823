"""Where a server is, and how each end proves who it is."""

import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path

from thinvoice_shared.address import split_address
from thinvoice_shared.errors import InputError


@dataclass(frozen=True)
class Security:
    """The defaults are TLS against the public authorities, and on loopback no TLS."""

    tls: bool | None = None
    """None uses TLS unless the server is on loopback and no certificate is given."""
    ca: str | Path | None = None
    """PEM file of the authorities to trust in place of the public ones."""
    certificate: str | Path | None = None
    """PEM file of this client's certificate chain."""
    key: str | Path | None = None
    """PEM file of its private key, unless that is in the certificate's file."""
    token: str | None = field(default=None, repr=False)
    """Sent only under TLS or on loopback."""

    def uses_tls(self, address: str) -> bool:
        """Raises InputError if these settings contradict each other or would leak the token."""
        local = is_loopback(address)
        certified = bool(self.ca or self.certificate)
        tls = (certified or not local) if self.tls is None else self.tls
        if self.key and not self.certificate:
            raise InputError("a private key needs its certificate")
        if certified and not tls:
            raise InputError("certificates need TLS, which is turned off")
        if self.token and not (tls or local):
            raise InputError(f"the token would travel to {address} in clear: use TLS, or no token")
        if self.token and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("a token is one word of printable ASCII")
        return tls

    def pems(self) -> tuple[bytes | None, bytes | None, bytes | None]:
        """Authorities, key and certificate, checked here because gRPC would only fail to connect."""
        import ssl

        key = self.key or self.certificate
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca:
                context.load_verify_locations(self.ca)
        except OSError as error:
            raise InputError(f"{self.ca}: cannot be read as PEM certificates: {error.strerror}") from error
        try:
            if self.certificate:
                context.load_cert_chain(self.certificate, key, password="")
        except OSError as error:
            raise InputError(
                f"{self.certificate} and {key}: not a PEM certificate and its unencrypted key ({error})"
            ) from error
        return _contents(self.ca), _contents(key), _contents(self.certificate)


def _contents(path: str | Path | None) -> bytes | None:
    return Path(path).read_bytes() if path else None


def is_loopback(address: str) -> bool:
    """Raises InputError unless the address is HOST:PORT."""
    host, port = split_address(address)
    if not port:
        raise InputError(f"{address!r} has no port to connect to: write HOST:PORT, as the server printed it")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
