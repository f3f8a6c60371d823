"""The gRPC settings and status codes that both ends must agree on.

An idle link costs one ping and its answer each keepalive period, about 190 IP bytes. Any bytes received
restart an end's timer, and the server's period is the longer one, so on a healthy link only the client pings.
A dead link is noticed within a period plus the ping's time-out.
"""

from dataclasses import dataclass

import grpc

from thinvoice_shared import errors
from thinvoice_shared.frames import Frames, Seconds

ChannelOptions = list[tuple[str, int | str]]

MAX_MESSAGE_BYTES = 4 << 20

ACKNOWLEDGE_EVERY: Frames = 1000
"""The server responds at least once for this many frames of speech."""
REPLAY_WINDOW: Frames = 2 * ACKNOWLEDGE_EVERY
"""The client stays within this many frames of speech of the server's last response."""


@dataclass(frozen=True)
class Keepalive:
    period: Seconds
    """Ping after hearing nothing for this long."""
    timeout: Seconds = 15.0
    """Drop the connection when a ping goes unanswered for this long. A full replay window on a 2 kbit/s link
    delays a ping by 12 s."""


CLIENT_KEEPALIVE = Keepalive(period=28.0)
SERVER_KEEPALIVE = Keepalive(period=30.0)


def _common_options(keepalive: Keepalive) -> ChannelOptions:
    return [
        ("grpc.http2.bdp_probe", 0),  # its pings cost more than the features
        ("grpc.enable_channelz", 0),
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.keepalive_time_ms", round(keepalive.period * 1000)),
        ("grpc.keepalive_timeout_ms", round(keepalive.timeout * 1000)),
        ("grpc.http2.ping_timeout_ms", round(keepalive.timeout * 1000)),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def client_options(keepalive: Keepalive = CLIENT_KEEPALIVE) -> ChannelOptions:
    return [
        *_common_options(keepalive),
        ("grpc.use_local_subchannel_pool", 1),  # a connection for each channel, to spread over workers
        ("grpc.enable_retries", 0),  # the client replays from the last final itself
    ]


def server_options(keepalive: Keepalive = SERVER_KEEPALIVE) -> ChannelOptions:
    return [
        *_common_options(keepalive),
        ("grpc.keepalive_permit_without_calls", 1),
        # Seconds that a call may wait to be picked up: compiling kernels can outlast the default 30.
        ("grpc.server_max_unrequested_time_in_server", 600),
        ("grpc.http2.min_ping_interval_without_data_ms", 250),  # clients may choose a far shorter period
    ]


_STATUS: dict[type[errors.ThinvoiceError], grpc.StatusCode] = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.LimitError: grpc.StatusCode.OUT_OF_RANGE,
    errors.ModelError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnknownGrammarError: grpc.StatusCode.NOT_FOUND,
    errors.AuthenticationError: grpc.StatusCode.UNAUTHENTICATED,
    errors.BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.LinkError: grpc.StatusCode.UNAVAILABLE,
}

# gRPC and proxies report a broken connection under any of these, depending on where in a call it broke.
_BROKEN_LINK = {
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
}


def status_of(error: errors.ThinvoiceError) -> grpc.StatusCode:
    return next((code for kind, code in _STATUS.items() if isinstance(error, kind)), grpc.StatusCode.INTERNAL)


def error_of(code: grpc.StatusCode, details: str) -> errors.ThinvoiceError:
    if code in _BROKEN_LINK:
        return errors.LinkError(details)
    for kind, known in _STATUS.items():
        if code == known:
            return kind(details)
    return errors.ThinvoiceError(f"the server answered {code.name}: {details}")
