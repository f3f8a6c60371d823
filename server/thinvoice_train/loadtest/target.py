"""The server under test."""

import multiprocessing
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPException
from multiprocessing.connection import Connection

from prometheus_client.parser import text_string_to_metric_families

from thinvoice.link.dialer import Dialer
from thinvoice.link.policy import LinkPolicy
from thinvoice.link.security import Security
from thinvoice_server.service.children import start_child
from thinvoice_server.service.settings import Settings
from thinvoice_server.service.supervisor import supervise
from thinvoice_shared.errors import LinkError, ThinvoiceError


@dataclass(frozen=True)
class Target:
    address: str
    metrics_address: str | None = None
    security: Security = field(default_factory=Security)

    @cached_property
    def dialer(self) -> Dialer:
        return Dialer(self.address, self.security, LinkPolicy())

    def metrics(self) -> dict[str, float]:
        """By name, as in `thinvoice_streams` or `thinvoice_calls_total OK`; none without an address."""
        if not self.metrics_address:
            return {}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://{self.metrics_address}/metrics", timeout=10) as page:
                families = list(text_string_to_metric_families(page.read().decode()))
        except (OSError, ValueError, HTTPException) as error:
            raise LinkError(f"cannot read metrics at {self.metrics_address}: {error}") from error
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


@contextmanager
def own_server(model: str, workers: int) -> Iterator[Target]:
    """What `thinvoice serve` runs, on free ports of loopback."""
    anywhere = "127.0.0.1:0"
    settings = Settings(anywhere, (model,), workers, metrics=anywhere, log_level="warning", drain_timeout=0)
    pipe, far_end = multiprocessing.Pipe()
    with far_end:
        server = start_child(_serve, settings, far_end, by="spawn")
    try:
        try:
            addresses = pipe.recv()
        except EOFError:
            raise ThinvoiceError("the server did not start") from None
        yield Target(*addresses)
    finally:
        server.terminate()
        server.join()


def _serve(settings: Settings, pipe: Connection) -> None:
    supervise(settings, on_ready=lambda *addresses: pipe.send(addresses))
