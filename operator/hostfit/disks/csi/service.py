"""The gRPC services of the CSI node plugin, which share one socket."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import partial
from typing import Any, TypeVar

import grpc
from grpc import StatusCode

from hostfit import __version__
from hostfit.api.disks import Volume, is_snapshot
from hostfit.api.names import CSI_DRIVER
from hostfit.concurrency.poller import in_thread
from hostfit.core.storage.requests import FILESYSTEMS
from hostfit.disks.csi import mounter
from hostfit.disks.csi.mounter import CsiError
from hostfit.disks.observation import describe, is_volume_name
from hostfit.errors import HostfitError
from hostfit.rpc import csi_pb2 as csi
from hostfit.rpc import pluginregistration_pb2 as registration
from hostfit.rpc.csi_pb2_grpc import (
    IdentityServicer,
    NodeServicer,
    add_IdentityServicer_to_server,
    add_NodeServicer_to_server,
)
from hostfit.rpc.pluginregistration_pb2_grpc import RegistrationServicer, add_RegistrationServicer_to_server

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
Context = grpc.aio.ServicerContext[Any, Any]
_Mode = csi.VolumeCapability.AccessMode
_Rpc = csi.NodeServiceCapability.RPC
_ON_ONE_NODE = (
    *(_Mode.SINGLE_NODE_WRITER, _Mode.SINGLE_NODE_READER_ONLY),
    *(_Mode.SINGLE_NODE_SINGLE_WRITER, _Mode.SINGLE_NODE_MULTI_WRITER),
)


def _call(method: Callable[["CsiService", T], Awaitable[R]]) -> Callable[..., Coroutine[Any, Any, R]]:
    """Gives each error its status code."""

    @functools.wraps(method)
    async def call(self: "CsiService", request: T, context: Context) -> R:
        try:
            return await method(self, request)
        except (HostfitError, OSError) as error:
            log.warning("%s: %s", method.__name__, error)
            await context.abort(error.code if isinstance(error, CsiError) else StatusCode.INTERNAL, describe(error))
            raise

    return call


class CsiService(RegistrationServicer, IdentityServicer, NodeServicer):
    def __init__(self, node: str, volumes: Callable[[str], list[Volume] | None]) -> None:
        """`volumes` returns the node's volumes of a name, or None until the disks have been scanned."""
        self._node = node
        self._volumes = volumes
        self._busy: set[str] = set()
        self.refusal: str | None = "the kubelet has not called"
        """Why the kubelet has not registered the driver."""
        self.published = asyncio.Event()
        """Set whenever a pod gets a volume."""

    def add_to(self, server: grpc.aio.Server) -> None:
        add_RegistrationServicer_to_server(self, server)
        add_IdentityServicer_to_server(self, server)
        add_NodeServicer_to_server(self, server)

    @_call
    async def GetInfo(self, _: registration.InfoRequest) -> registration.PluginInfo:
        return registration.PluginInfo(type="CSIPlugin", name=CSI_DRIVER, supported_versions=["1.0.0"])

    @_call
    async def NotifyRegistrationStatus(
        self, request: registration.RegistrationStatus
    ) -> registration.RegistrationStatusResponse:
        self.refusal = None if request.plugin_registered else request.error or "it gives no reason"
        log.info("the kubelet's registration of %s: %s", CSI_DRIVER, self.refusal or "done")
        return registration.RegistrationStatusResponse()

    @_call
    async def GetPluginInfo(self, _: csi.GetPluginInfoRequest) -> csi.GetPluginInfoResponse:
        return csi.GetPluginInfoResponse(name=CSI_DRIVER, vendor_version=__version__)

    @_call
    async def GetPluginCapabilities(self, _: csi.GetPluginCapabilitiesRequest) -> csi.GetPluginCapabilitiesResponse:
        return csi.GetPluginCapabilitiesResponse(capabilities=[{"volume_expansion": {"type": "ONLINE"}}])

    @_call
    async def Probe(self, _: csi.ProbeRequest) -> csi.ProbeResponse:
        return csi.ProbeResponse(ready={"value": self._volumes("") is not None})

    @_call
    async def NodeGetInfo(self, _: csi.NodeGetInfoRequest) -> csi.NodeGetInfoResponse:
        return csi.NodeGetInfoResponse(node_id=self._node)

    @_call
    async def NodeGetCapabilities(self, _: csi.NodeGetCapabilitiesRequest) -> csi.NodeGetCapabilitiesResponse:
        return csi.NodeGetCapabilitiesResponse(
            capabilities=[{"rpc": {"type": one}} for one in _Rpc.Type.values() if one]
        )

    @_call
    async def NodeStageVolume(self, request: csi.NodeStageVolumeRequest) -> csi.NodeStageVolumeResponse:
        _require(request, "volume_id", "staging_target_path")
        capability = _checked(request.volume_capability)
        device = self._usable(request.volume_id, request.volume_context).path
        if capability.HasField("mount"):
            fs_type, options = capability.mount.fs_type, list(capability.mount.mount_flags)
            await self._alone(request.volume_id, mounter.stage, device, request.staging_target_path, fs_type, options)
        return csi.NodeStageVolumeResponse()

    @_call
    async def NodeUnstageVolume(self, request: csi.NodeUnstageVolumeRequest) -> csi.NodeUnstageVolumeResponse:
        """Like unpublishing, it works whatever has become of the volume, so that its pod can end."""
        _require(request, "volume_id", "staging_target_path")
        await self._alone(request.volume_id, mounter.unstage, request.staging_target_path)
        return csi.NodeUnstageVolumeResponse()

    @_call
    async def NodePublishVolume(self, request: csi.NodePublishVolumeRequest) -> csi.NodePublishVolumeResponse:
        _require(request, "volume_id", "target_path")
        capability = _checked(request.volume_capability)
        mode, device = capability.access_mode.mode, self._usable(request.volume_id, request.volume_context).path
        if not request.staging_target_path:
            raise CsiError(StatusCode.FAILED_PRECONDITION, "the volume must be staged first")
        publish = partial(
            mounter.publish,
            read_only=request.readonly or mode == _Mode.SINGLE_NODE_READER_ONLY,
            is_exclusive=mode == _Mode.SINGLE_NODE_SINGLE_WRITER,
        )
        staging = request.staging_target_path if capability.HasField("mount") else None
        await self._alone(request.volume_id, publish, device, staging, request.target_path)
        self.published.set()
        return csi.NodePublishVolumeResponse()

    @_call
    async def NodeUnpublishVolume(self, request: csi.NodeUnpublishVolumeRequest) -> csi.NodeUnpublishVolumeResponse:
        _require(request, "volume_id", "target_path")
        await self._alone(request.volume_id, mounter.unpublish, request.target_path)
        return csi.NodeUnpublishVolumeResponse()

    @_call
    async def NodeExpandVolume(self, request: csi.NodeExpandVolumeRequest) -> csi.NodeExpandVolumeResponse:
        _require(request, "volume_id", "volume_path")
        device, required = self._usable(request.volume_id).path, request.capacity_range.required_bytes
        size = await self._alone(request.volume_id, mounter.expand, device, request.volume_path, required)
        return csi.NodeExpandVolumeResponse(capacity_bytes=size)

    @_call
    async def NodeGetVolumeStats(self, request: csi.NodeGetVolumeStatsRequest) -> csi.NodeGetVolumeStatsResponse:
        _require(request, "volume_id", "volume_path")
        device, problem = None, None
        try:
            device = self._usable(request.volume_id).path
        except CsiError as error:
            if error.code is StatusCode.UNAVAILABLE or not is_volume_name(request.volume_id):
                raise
            problem = str(error)
        path = request.volume_path
        found = await self._alone(f"statistics of {path}", mounter.figures, device, path)
        problem = problem or found.problem
        answer = csi.NodeGetVolumeStatsResponse(
            volume_condition={"abnormal": bool(problem), "message": problem or "healthy"}
        )
        if (one := found.filesystem) is None:
            answer.usage.add(unit="BYTES", total=found.size)
            return answer
        used, available = (one.f_blocks - one.f_bfree) * one.f_frsize, one.f_bavail * one.f_frsize
        answer.usage.add(unit="BYTES", total=found.size, used=used, available=available)
        answer.usage.add(unit="INODES", total=one.f_files, used=one.f_files - one.f_ffree, available=one.f_ffree)
        return answer

    def _usable(self, name: str, context: Mapping[str, str] | None = None) -> Volume:
        """Only a whole volume of the pools, so that no PersistentVolume can name another device or a snapshot."""
        if (named := self._volumes(name)) is None:
            raise CsiError(StatusCode.UNAVAILABLE, "the node has no pool, or its disks have not been scanned yet")
        path = (context or {}).get("path")
        found = [one for one in named if one.is_block_device and path in (None, one.path) and not is_snapshot(name)]
        if not found:
            raise CsiError(StatusCode.NOT_FOUND, f"no disk of {self._node} has the volume {name[:128]!r}")
        if whole := next((one for one in found if not (one.problem or one.cloning or one.made_on)), None):
            return whole
        raise CsiError(StatusCode.FAILED_PRECONDITION, found[0].problem or "the volume is not complete on this node")

    async def _alone(self, key: str, work: Callable[..., T], *arguments: Any) -> T:
        """A caller that gives up does not stop the thread, so the key stays taken until that has ended."""
        if key in self._busy:
            raise CsiError(StatusCode.ABORTED, "an earlier call for the volume is still running")

        def run() -> T:
            try:
                return work(*arguments)
            finally:
                self._busy.discard(key)

        self._busy.add(key)
        return await in_thread(run)


def _require(request: Any, *fields: str) -> None:
    for field in fields:
        value = getattr(request, field)
        is_bad_path = field.endswith("target_path") and not value.startswith("/")
        if not value or is_bad_path or "\0" in value:
            raise CsiError(StatusCode.INVALID_ARGUMENT, f"{field} is {'not valid' if value else 'missing'}")


def _checked(capability: csi.VolumeCapability) -> csi.VolumeCapability:
    if not (capability.WhichOneof("access_type") and capability.access_mode.mode):
        raise CsiError(StatusCode.INVALID_ARGUMENT, "volume_capability lacks its access type or its access mode")
    if capability.access_mode.mode not in _ON_ONE_NODE:
        raise CsiError(StatusCode.FAILED_PRECONDITION, "a local volume is on one node")
    if capability.mount.fs_type not in ("", *FILESYSTEMS):
        raise CsiError(StatusCode.FAILED_PRECONDITION, f"the filesystem must be {' or '.join(FILESYSTEMS)}")
    return capability
