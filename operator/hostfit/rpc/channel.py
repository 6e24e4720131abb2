"""A gRPC channel to one of the kubelet's Unix sockets."""

from urllib.parse import quote

import grpc

_OPTIONS = (
    # The default is the encoded socket path, which some servers refuse.
    ("grpc.default_authority", "localhost"),
    # PodResources lists each device, which can pass the default 4 MiB.
    ("grpc.max_receive_message_length", 64 * 1024 * 1024),
    # The default backoff grows to two minutes, and a restarted kubelet is back in seconds.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # With the shared pool, a new channel would inherit an old one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
)


def unix_channel(path: str) -> grpc.aio.Channel:
    """Return a channel that connects on first use. The caller closes it."""
    return grpc.aio.insecure_channel(f"unix:{quote(path)}", options=_OPTIONS)
