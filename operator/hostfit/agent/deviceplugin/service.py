"""The device plugin's gRPC service. None of its five calls needs the API server.

It imports little, because it serves the saved list before the rest of the agent is loaded.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any

import grpc

from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.rpc import deviceplugin_pb2 as wire
from hostfit.rpc.deviceplugin_pb2_grpc import DevicePluginServicer

if TYPE_CHECKING:
    from hostfit.agent.deviceplugin.allocate import Allocator
    from hostfit.agent.devices.inventory import DeviceInventory

Context = grpc.aio.ServicerContext[Any, Any]


class DevicePluginService(DevicePluginServicer):
    """Serves one registration. `on_stream` is called when a stream opens, gets a new list or ends."""

    def __init__(self, inventory: DeviceInventory, allocator: Allocator, on_stream: Callable[[], None]) -> None:
        self._begin(None, on_stream)
        self.take_over(inventory, allocator, on_stream)

    @classmethod
    def with_saved_list(cls, saved: wire.ListAndWatchResponse, on_stream: Callable[[], None]) -> DevicePluginService:
        """The service sends `saved`, and its other calls wait for `take_over`."""
        service = cls.__new__(cls)
        service._begin(saved, on_stream)
        return service

    def _begin(self, saved: wire.ListAndWatchResponse | None, on_stream: Callable[[], None]) -> None:
        self._saved = saved
        self._on_stream = on_stream
        self._streams: set[asyncio.Event] = set()
        self._is_loaded = asyncio.Event()
        self.is_asked_before_starts = True
        self.sent: wire.ListAndWatchResponse | None = None

    def take_over(self, inventory: DeviceInventory, allocator: Allocator, on_stream: Callable[[], None]) -> None:
        self._inventory, self._allocator, self._on_stream, self._saved = inventory, allocator, on_stream, None
        self._is_loaded.set()
        self.announce()

    @property
    def streaming(self) -> bool:
        return bool(self._streams)

    def announce(self) -> None:
        """Tells the open streams that the inventory's list may have changed."""
        for changed in self._streams:
            changed.set()

    async def GetDevicePluginOptions(self, request: wire.Empty, context: Context) -> wire.DevicePluginOptions:
        # A pod whose limits DRA serves has no IDs for PreStartContainer, so its containers would never start.
        self.is_asked_before_starts = self._saved is not None or not self._inventory.involves_dra
        return wire.DevicePluginOptions(
            pre_start_required=self.is_asked_before_starts, get_preferred_allocation_available=True
        )

    async def ListAndWatch(self, request: wire.Empty, context: Context) -> AsyncIterator[wire.ListAndWatchResponse]:
        changed = asyncio.Event()

        def ended(_: object) -> None:
            self._streams.discard(changed)
            self._on_stream()

        self._streams.add(changed)
        # Use a callback: if the generator is cancelled between two sends, a `finally` would wait for garbage
        # collection.
        context.add_done_callback(ended)  # type: ignore[arg-type]
        listing = None
        while True:
            changed.clear()
            if listing is not (current := self._inventory.listing if self._saved is None else self._saved):
                listing = current
                yield listing
                self.sent = listing
                self._on_stream()
            await changed.wait()

    async def GetPreferredAllocation(
        self, request: wire.PreferredAllocationRequest, context: Context
    ) -> wire.PreferredAllocationResponse:
        await self._is_loaded.wait()
        return wire.PreferredAllocationResponse(
            container_responses=[
                wire.ContainerPreferredAllocationResponse(
                    deviceIDs=self._allocator.preferred(
                        item.available_deviceIDs, item.must_include_deviceIDs, item.allocation_size
                    )
                )
                for item in request.container_requests
            ]
        )

    async def Allocate(self, request: wire.AllocateRequest, context: Context) -> wire.AllocateResponse:
        if self._saved is not None:
            await self._is_loaded.wait()
        response = wire.AllocateResponse()
        try:
            for item in request.container_requests:
                response.container_responses.append(self._allocator.allocate(item.devices_ids[:]))
        except UnavailableError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        return response

    async def PreStartContainer(
        self, request: wire.PreStartContainerRequest, context: Context
    ) -> wire.PreStartContainerResponse:
        await self._is_loaded.wait()
        try:
            self._allocator.before_start(request.devices_ids)
        except UnavailableError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        return wire.PreStartContainerResponse()
