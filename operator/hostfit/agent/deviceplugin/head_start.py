"""Sends the kubelet the saved lists, before the agent's slow imports. Until it has them, it rejects their pods."""

import asyncio
import contextlib

from hostfit.agent.deviceplugin import saved_lists
from hostfit.agent.deviceplugin.errors import RegistrationError
from hostfit.agent.deviceplugin.service import DevicePluginService
from hostfit.agent.deviceplugin.sockets import PluginSocket
from hostfit.agent.options import AgentOptions
from hostfit.rpc import deviceplugin_pb2 as wire

TIMEOUT_SECONDS = 2


async def serve_saved_lists(options: AgentOptions) -> dict[str, PluginSocket]:
    """Returns the sockets that are registered, by resource name. Their other calls wait until they are taken over."""
    sockets: dict[str, PluginSocket] = {}

    async def serve(resource: str, listing: wire.ListAndWatchResponse) -> None:
        sent = asyncio.Event()
        socket = PluginSocket(options.device_plugin_dir, DevicePluginService.with_saved_list(listing, sent.set))
        with contextlib.suppress(RegistrationError, TimeoutError):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await socket.start()
                await socket.register(resource)
                sockets[resource] = socket
                await sent.wait()
        if resource not in sockets:
            await socket.stop()

    await asyncio.gather(*(serve(*saved) for saved in saved_lists.load(options).items()))
    return sockets
