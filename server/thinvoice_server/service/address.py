"""Where the server listens."""

import ipaddress
import os
import socket
from dataclasses import dataclass

from thinvoice_shared.address import join_address, split_address
from thinvoice_shared.errors import InputError


@dataclass(frozen=True)
class Address:
    """A numeric host, so that the address that is checked is the one that is bound."""

    host: str
    port: int

    @classmethod
    def resolve(cls, text: str) -> "Address":
        host, port = split_address(text)
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot resolve {host!r}: {error}") from error
        ipv4_first = min(found, key=lambda entry: entry[0])
        return cls(str(ipv4_first[4][0]), port)

    @classmethod
    def of(cls, bound: socket.socket) -> "Address":
        return cls(*bound.getsockname()[:2])

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def __str__(self) -> str:
        return join_address(self.host, self.port)

    def listen(self) -> socket.socket:
        """A listening socket that shares its port with nobody."""
        try:
            return socket.create_server((self.host, self.port), family=self.family)
        except OSError as error:
            raise self._unusable(error) from error

    def reserve(self) -> tuple["Address", socket.socket]:
        """Claim the port for workers that will share it. The claim lasts as long as the socket is open.

        SO_REUSEPORT would let us join another server's port unnoticed, so an exclusive bind comes first.
        """
        with self.listen() as probe:
            bound = Address.of(probe)
        claim = socket.socket(self.family)
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # past the last owner's connections
        try:
            claim.bind((bound.host, bound.port))
        except OSError as error:
            raise self._unusable(error) from error
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)  # and now keep others out
        return bound, claim

    def _unusable(self, error: OSError) -> InputError:
        return InputError(f"cannot listen on {self}: {os.strerror(error.errno or 0).lower()}")
