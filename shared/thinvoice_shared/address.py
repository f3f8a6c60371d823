"""HOST:PORT as people write it. An IPv6 host stands in brackets."""

import re

from thinvoice_shared.errors import InputError

_ADDRESS = re.compile(r"(?:([\w.-]+)|\[([\w:.%]+)\]):(\d{1,5})", re.ASCII)


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise InputError(
            f"{address!r} is not an address: write HOST:PORT or [IPV6]:PORT, as in 127.0.0.1:50051"
        )
    return match[1] or match[2], int(match[3])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
