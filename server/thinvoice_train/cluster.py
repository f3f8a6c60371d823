"""Training on a Dask cluster. Tasks pass file names, so its workers must see the same files as the caller."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from thinvoice_shared.errors import InputError, LinkError


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """The scheduler runs a lost worker's tasks again elsewhere; each writes its files whole or not at all."""
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask; install thinvoice's `cluster` extra") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LinkError(f"no Dask scheduler answers at {address}: {error}") from None
    with (
        client,
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
    ):  # tasks carry the model
        client.register_worker_callbacks(_one_blas_thread)
        yield client.get_executor(pure=False)


def _one_blas_thread() -> None:
    threadpool_limits(1)
