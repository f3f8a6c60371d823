"""Connections to one server address."""

import re
import threading
import time
from types import ModuleType

import grpc

from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security, is_loopback
from thinvoice_shared import transport
from thinvoice_shared.errors import AuthenticationError, LinkError, ThinvoiceError
from thinvoice_shared.frames import Seconds

# A handshake takes seconds on a thin link, so connections are reused; but a NAT soon forgets an idle one.
_REUSE_WITHIN: Seconds = 25.0
_UNTRUSTED = re.compile(r"CERTIFICATE_VERIFY_FAILED|verification check failed|not in peer certificate", re.I)


class Dialer:
    """Lends each call a connection of its own."""

    def __init__(self, address: str, security: Security, policy: LinkPolicy) -> None:
        self.address = address
        self.policy = policy
        self.metadata = (("authorization", f"Bearer {security.token}"),) if security.token else ()
        self.reached = False
        """Whether the server has ever answered."""
        tls = security.uses_tls(address)
        self._credentials = grpc.ssl_channel_credentials(*security.pems()) if tls else None
        self._options = transport.client_options(policy.keepalive or transport.CLIENT_KEEPALIVE)
        if is_loopback(address):
            self._options.append(("grpc.enable_http_proxy", 0))  # or a token could leave in clear
        self._lock = threading.Lock()
        self._spare: grpc.Channel | None = None
        self._spare_since = 0.0

    def take(self) -> grpc.Channel:
        if spare := self._swap_spare(None):
            if time.monotonic() - self._spare_since < _REUSE_WITHIN:
                return spare
            spare.close()
        return self.connect()

    def connect(self, api: ModuleType = grpc) -> grpc.Channel:
        """A new connection, by `grpc` or by `grpc.aio`."""
        target = f"dns:///{self.address}"
        if self._credentials:
            return api.secure_channel(target, self._credentials, self._options)
        return api.insecure_channel(target, self._options)

    def give_back(self, channel: grpc.Channel | None) -> None:
        """Keep a connection whose call went well for the next one."""
        self._spare_since = time.monotonic()
        if older := self._swap_spare(channel):
            older.close()

    def close(self) -> None:
        self.give_back(None)

    def _swap_spare(self, channel: grpc.Channel | None) -> grpc.Channel | None:
        with self._lock:
            spare, self._spare = self._spare, channel
        return spare

    def explain(self, failure: grpc.RpcError) -> ThinvoiceError:
        """The error behind a failed call."""
        details = (failure.details() or "").removeprefix("failed to connect to all addresses; last error: ")
        error = transport.error_of(failure.code(), details)
        if not isinstance(error, LinkError):
            self.reached = True
        if self.reached:
            return error
        if _UNTRUSTED.search(details):
            return AuthenticationError(
                f"the certificate of {self.address} is not trusted: check the name, or give a CA ({details})"
            )
        how = "with TLS" if self._credentials else "without TLS"
        return LinkError(
            f"cannot reach {self.address} {how}: check that the server runs there, "
            f"and whether it expects TLS or a client certificate ({details})"
        )
