"""Keeps one resource registered with the kubelet, and registers it again whenever the kubelet loses it."""

import asyncio
import logging
import os
import time
from collections.abc import Callable

from hostfit.agent.deviceplugin.allocate import Allocator
from hostfit.agent.deviceplugin.errors import RegistrationError
from hostfit.agent.deviceplugin.service import DevicePluginService
from hostfit.agent.deviceplugin.sockets import KUBELET_SOCKET, PluginSocket, require_kubelet, socket_identity
from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.api import reasons
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.host.fs.watch import Watcher

log = logging.getLogger(__name__)

STREAM_TIMEOUT_SECONDS = 3
CHECK_SECONDS = 30
MAX_RETRY_SECONDS = 2.0
# A restarting kubelet is back within this time, so a shorter failure is not reported.
KUBELET_RESTART_TIMEOUT_SECONDS = 3


class DevicePlugin:
    def __init__(
        self,
        inventory: DeviceInventory,
        allocator: Allocator,
        folder: str,
        watcher: Watcher,
        on_change: Callable[[], None],
    ) -> None:
        self._inventory = inventory
        self._allocator = allocator
        self._directory = folder
        self._kubelet_socket = os.path.join(folder, KUBELET_SOCKET)
        self._on_change = on_change
        self._wake = asyncio.Event()
        self._watch = watcher.root("/", self._wake.set)
        self._socket = self._new_socket()
        self._restart_cause: str | None = None
        self.error: str | None = None

    @property
    def _service(self) -> DevicePluginService:
        return self._socket.service

    @property
    def is_asked_before_starts(self) -> bool:
        """Whether this registration has told the kubelet to call PreStartContainer."""
        return self._service.is_asked_before_starts

    @property
    def registered(self) -> bool:
        """Whether the kubelet has an open stream and has been sent a device list."""
        return self._service.streaming and self._service.sent is not None

    @property
    def up_to_date(self) -> bool:
        return self.registered and self._service.sent is self._inventory.listing

    def announce(self) -> None:
        self._service.announce()

    def start_over(self, cause: str) -> None:
        self._restart_cause = cause
        self._wake.set()

    async def start(self) -> None:
        self._socket = self._new_socket()
        await self._socket.start()

    def _new_socket(self) -> PluginSocket:
        return PluginSocket(
            self._directory, DevicePluginService(self._inventory, self._allocator, self._stream_changed)
        )

    async def register(self) -> None:
        await self._socket.register(self._inventory.resource_name)

    async def stop(self) -> None:
        await self._socket.stop()

    async def serve(self, head_start: PluginSocket | None = None) -> None:
        """Keeps the resource registered until cancelled. `head_start` is registered already, with the saved list."""
        retry, working_at = 0.0, time.monotonic()
        with self._watch.lifetime():
            while True:
                started = time.monotonic()
                try:
                    cause = await self._session(head_start)
                    log.info("registering %s again: %s", self._inventory.resource_name, cause)
                    working_at = time.monotonic()
                except RegistrationError as error:
                    if time.monotonic() - working_at > KUBELET_RESTART_TIMEOUT_SECONDS:
                        self._set_error(reasons.Problem(str(error), error.reason))
                finally:
                    head_start = None
                    await self.stop()
                # The backoff also lets the kubelet finish with the old stream, which it would confuse with the new one.
                retry = 0.02 if time.monotonic() - started > 1 else min(max(retry * 2, 0.02), MAX_RETRY_SECONDS)
                if await self._back_off(retry):
                    retry = 0.0

    async def _back_off(self, seconds: float) -> bool:
        """Sleeps, but returns True at once if a new kubelet appears."""
        kubelet, deadline = socket_identity(self._kubelet_socket), time.monotonic() + seconds
        while (remaining := deadline - time.monotonic()) > 0:
            await wait_and_clear(self._wake, remaining)
            if socket_identity(self._kubelet_socket) not in (kubelet, None):
                return True
        return False

    async def _session(self, head_start: PluginSocket | None) -> str:
        """Serves one registration, and returns why it ended."""
        self._restart_cause = None
        self._watch.start_over()
        self._watch.looking_in(self._directory, KUBELET_SOCKET)
        if head_start:
            self._socket = head_start
            self._service.take_over(self._inventory, self._allocator, self._stream_changed)
        else:
            require_kubelet(self._directory)
            await self.start()
        self._watch.looking_in(self._directory, os.path.basename(self._socket.path))
        if not head_start:
            await self.register()
        deadline = time.monotonic() + STREAM_TIMEOUT_SECONDS
        while True:
            if self._restart_cause:
                return self._restart_cause
            if socket_identity(self._kubelet_socket) != self._socket.kubelet:
                return "the kubelet restarted"
            if socket_identity(self._socket.path) is None:
                return "its socket vanished"
            if self._service.sent is not None and not self._service.streaming:
                return "its stream ended"
            if not self._service.streaming and time.monotonic() > deadline:
                raise RegistrationError("the kubelet took the registration and did not ask for the devices")
            await wait_and_clear(self._wake, CHECK_SECONDS if self._service.streaming else STREAM_TIMEOUT_SECONDS)

    def _stream_changed(self) -> None:
        if self.registered:
            self._set_error(None)
        self._wake.set()
        self._on_change()

    def _set_error(self, error: str | None) -> None:
        if error != self.error:
            if error:
                log.error("cannot register %s: %s", self._inventory.resource_name, error)
            self.error = error
            self._on_change()
