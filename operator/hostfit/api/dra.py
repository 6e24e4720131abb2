"""Views of the objects of Dynamic Resource Allocation, with what it takes to count and to prepare devices."""

from typing import Any

import msgspec

from hostfit.api.builtin import Meta, Present, View


class Cel(View, frozen=True):
    expression: str = ""


class DeviceSelector(View, frozen=True):
    cel: Cel = Cel()


class DeviceClassSpec(View, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(View, frozen=True):
    metadata: Meta
    spec: DeviceClassSpec = DeviceClassSpec()


class DeviceTaint(View, frozen=True):
    effect: str = ""


class SliceDevice(View, frozen=True):
    name: str
    attributes: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    taints: tuple[DeviceTaint, ...] = ()
    consumes_counters: tuple[Present, ...] = ()
    allow_multiple_allocations: bool = False


class SlicePool(View, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class ResourceSliceSpec(View, frozen=True):
    driver: str
    pool: SlicePool
    node_name: str = ""
    """Empty if the devices are not those of one node."""
    devices: tuple[SliceDevice, ...] = ()


class ResourceSlice(View, frozen=True):
    spec: ResourceSliceSpec


class AllocatedDevice(View, frozen=True):
    driver: str
    pool: str
    device: str
    admin_access: bool = False
    request: str = ""


class AllocatedDevices(View, frozen=True):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(View, frozen=True):
    devices: AllocatedDevices = AllocatedDevices()


class Consumer(View, frozen=True):
    uid: str = ""


class ResourceClaimStatus(View, frozen=True):
    allocation: Allocation = Allocation()
    reserved_for: tuple[Consumer, ...] = ()


class ClaimMeta(View, frozen=True):
    annotations: dict[str, str] = msgspec.field(default_factory=dict)
    uid: str = ""


class ResourceClaim(View, frozen=True):
    metadata: ClaimMeta
    status: ResourceClaimStatus = ResourceClaimStatus()
