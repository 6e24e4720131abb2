"""One socket of a device plugin, from its registration with one kubelet until its end."""

import contextlib
import os
from collections.abc import Collection

import grpc

from hostfit.agent.deviceplugin.errors import RefusedError, RegistrationError
from hostfit.agent.deviceplugin.service import DevicePluginService
from hostfit.rpc import deviceplugin_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.deviceplugin_pb2_grpc import RegistrationStub, add_DevicePluginServicer_to_server

KUBELET_SOCKET = "kubelet.sock"
SOCKET_PREFIX = "hostfit-"
REGISTER_TIMEOUT_SECONDS = 15


def new_socket_path(folder: str) -> str:
    """Each is new. When a grpcio server stops, it unlinks its path, even if another server listens there."""
    return os.path.join(folder, f"{SOCKET_PREFIX}{os.urandom(6).hex()}.sock")


def remove_stale_sockets(folder: str, keep: Collection[str] = ()) -> None:
    """Removes the sockets that a killed agent left behind."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(SOCKET_PREFIX) and name.endswith(".sock") and os.path.join(folder, name) not in keep:
                os.unlink(os.path.join(folder, name))


def socket_identity(path: str) -> tuple[int, int] | None:
    """Distinguishes a socket from its replacement, which may get the same inode."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def require_kubelet(folder: str) -> None:
    if not os.path.exists(path := os.path.join(folder, KUBELET_SOCKET)):
        raise RegistrationError(f"{path} does not exist: check the kubelet and HOSTFIT_DEVICE_PLUGIN_DIR")


class PluginSocket:
    def __init__(self, folder: str, service: DevicePluginService) -> None:
        self.service = service
        self.path = new_socket_path(folder)
        self._kubelet_socket = os.path.join(folder, KUBELET_SOCKET)
        self.kubelet = socket_identity(self._kubelet_socket)
        """The kubelet that it is made for."""
        self._server: grpc.aio.Server | None = None

    async def start(self) -> None:
        server = grpc.aio.server(options=[("grpc.max_receive_message_length", 16 * 1024 * 1024)])
        add_DevicePluginServicer_to_server(self.service, server)
        try:
            server.add_insecure_port(f"unix:{self.path}")
        except RuntimeError:
            raise RegistrationError(f"cannot make a socket in {os.path.dirname(self.path)}") from None
        self._server = server
        await server.start()

    async def register(self, resource_name: str) -> None:
        endpoint = os.path.basename(self.path)
        request = wire.RegisterRequest(version="v1beta1", endpoint=endpoint, resource_name=resource_name)
        try:
            async with unix_channel(self._kubelet_socket) as channel:
                await RegistrationStub(channel).Register(request, timeout=REGISTER_TIMEOUT_SECONDS)
        except grpc.aio.AioRpcError as error:
            if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
                raise RegistrationError(f"the kubelet does not answer on {self._kubelet_socket}") from None
            raise RefusedError(f"the kubelet refuses the plugin: {error.details()}") from None

    async def stop(self) -> None:
        if server := self._server:
            self._server = None
            await server.stop(grace=None)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.path)
