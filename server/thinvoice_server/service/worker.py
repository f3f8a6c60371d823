"""One worker: a gRPC server on the shared port, with health and reflection, until SIGTERM."""

import asyncio
import signal

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from thinvoice_server.service.address import Address
from thinvoice_server.service.catalogue import Catalogue
from thinvoice_server.service.compilers import CompilerProcesses
from thinvoice_server.service.recognizer import SERVICE_NAME, Recognizer
from thinvoice_server.service.security import Security
from thinvoice_server.service.settings import Settings
from thinvoice_server.service.tally import Tally
from thinvoice_shared.transport import ChannelOptions, Keepalive, server_options

MOST_PENDING_CALLS = 20_000
"""Calls that gRPC has taken and Python has not yet seen. The default fails a fleet's reconnection."""
MOST_CALLS_A_CONNECTION = 1000


def work(
    catalogue: Catalogue, address: Address, settings: Settings, security: Security, tally: Tally
) -> None:
    recognizer = Recognizer(catalogue, CompilerProcesses(), settings, security, tally)
    asyncio.run(_serve(recognizer, address, settings, security))


async def _serve(recognizer: Recognizer, address: Address, settings: Settings, security: Security) -> None:
    server = grpc.aio.server(handlers=[recognizer.handler()], options=_options(settings))
    health_service = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    await health_service.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    security.add_port(server, address)

    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    await server.start()
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(recognizer.run())
        await stopping.wait()
        await health_service.enter_graceful_shutdown()
        await server.stop(settings.drain_timeout)
        running.cancel()


def _options(settings: Settings) -> ChannelOptions:
    return [
        *server_options(Keepalive(settings.keepalive, settings.keepalive_timeout)),
        ("grpc.so_reuseport", 1),
        ("grpc.max_connection_idle_ms", round(settings.idle_timeout * 1000)),
        ("grpc.max_concurrent_streams", MOST_CALLS_A_CONNECTION),
        ("grpc.server.max_pending_requests", MOST_PENDING_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MOST_PENDING_CALLS),
    ]
