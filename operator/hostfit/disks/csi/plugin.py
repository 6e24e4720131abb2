"""The node plugin as the kubelet sees it: its socket, and whether the kubelet still needs it."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import grpc

from hostfit.api.names import CSI_DRIVER, KUBELET_PLUGIN_REGISTRY
from hostfit.concurrency.poller import in_thread
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.disks.csi.service import CsiService
from hostfit.host.fs.root import HostRoot
from hostfit.host.kubelet.csi_volumes import is_driver_in_use

CHECK_SECONDS = 2
REGISTRATION_TIMEOUT_SECONDS = 20
LAST_ANSWERS_SECONDS = 2
# The kubelet unstages a volume only after its last pod's entry is gone.
UNSTAGING_SECONDS = 5


class CsiPlugin:
    def __init__(self, service: CsiService, root: HostRoot, kubelet_root: str) -> None:
        self._service, self._root, self._kubelet_root = service, root, kubelet_root
        self._directory = f"{kubelet_root}/{KUBELET_PLUGIN_REGISTRY}"
        self._began = time.monotonic()
        self.is_in_use: bool | None = None
        """Whether a pod has one of the driver's volumes, or None while that is not known."""

    @property
    def problem(self) -> str | None:
        if self._service.refusal and time.monotonic() > self._began + REGISTRATION_TIMEOUT_SECONDS:
            return f"{CSI_DRIVER} is not registered in {self._directory}: {self._service.refusal}"
        return None

    async def follow_use(self, on_change: Callable[[], None]) -> None:
        """A new process also waits before it says no, since it may have replaced one in the middle of an unmount."""
        last_use, has_published = time.monotonic(), False
        while True:
            before = self.is_in_use
            if has_published or await in_thread(self._has_pods):
                last_use, self.is_in_use = time.monotonic(), True
            elif time.monotonic() > last_use + UNSTAGING_SECONDS:
                self.is_in_use = False
            if self.is_in_use != before:
                on_change()
            has_published = await wait_and_clear(self._service.published, CHECK_SECONDS)

    def _has_pods(self) -> bool:
        try:
            return is_driver_in_use(Path(self._root.local(self._kubelet_root)), CSI_DRIVER)
        except OSError:
            return bool(self.is_in_use)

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
