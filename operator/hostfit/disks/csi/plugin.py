"""Keeps the node plugin's socket in the directory in which the kubelet looks for plugins."""

import asyncio
import contextlib
import os
import time

import grpc

from hostfit.api.names import CSI_DRIVER, KUBELET_PLUGIN_REGISTRY
from hostfit.disks.csi.service import CsiService
from hostfit.host.fs.root import HostRoot

CHECK_SECONDS = 2
REGISTRATION_TIMEOUT_SECONDS = 20
LAST_ANSWERS_SECONDS = 2


class CsiPlugin:
    def __init__(self, service: CsiService, root: HostRoot, kubelet_root: str) -> None:
        self._service, self._root = service, root
        self._directory = f"{kubelet_root}/{KUBELET_PLUGIN_REGISTRY}"
        self._began = time.monotonic()

    @property
    def problem(self) -> str | None:
        if self._service.refusal and time.monotonic() > self._began + REGISTRATION_TIMEOUT_SECONDS:
            return f"{CSI_DRIVER} is not registered in {self._directory}: {self._service.refusal}"
        return None

    async def run(self) -> None:
        """The kubelet finds the socket by itself, also after it restarts. One that is removed is made again."""
        while True:
            try:
                await self._serve(f"{self._root.local(self._directory)}/{CSI_DRIVER}.sock")
            except (OSError, RuntimeError) as error:
                self._service.refusal = f"the socket cannot be made: {error}"
                await asyncio.sleep(CHECK_SECONDS)

    async def _serve(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        server = grpc.aio.server()
        self._service.add_to(server)
        server.add_insecure_port(f"unix:{path}")
        os.chmod(path, 0o600)
        try:
            await server.start()
            while os.path.exists(path):
                await asyncio.sleep(CHECK_SECONDS)
        finally:
            await server.stop(grace=LAST_ANSWERS_SECONDS)
