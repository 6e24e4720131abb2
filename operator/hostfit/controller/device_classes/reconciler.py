"""Reconciles the DeviceClasses, and says what a HostPathDevice that uses DRA still waits for.

It watches them only once a HostPathDevice uses DRA, or its status says that it did.
"""

import asyncio
from collections.abc import Callable

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.conditions import ConditionValue, health
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.names import NO_EXTENDED_RESOURCE
from hostfit.concurrency.tasks import notify
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import frozen, is_owned_by
from hostfit.controller.cache.signals import DeviceName
from hostfit.controller.device_classes.manifests import device_class
from hostfit.kube.children import Children
from hostfit.kube.errors import ApiError

# No event says that a watch has failed or recovered.
WATCH_CHECK_SECONDS = 1


class DeviceClassReconciler:
    def __init__(self, fleet: ClusterCache) -> None:
        self._fleet = fleet
        self._classes = Children(
            fleet.client, kinds.DEVICE_CLASS, self._wanted, on_change=self._changed, spares=self._must_stay
        )
        self._is_needed = asyncio.Event()
        self.listeners: list[Callable[[], None]] = []
        fleet.wishes_changed.listeners.append(self._wishes_changed)

    @property
    def has_extended_resources(self) -> bool | None:
        """Whether the API server keeps a class's extended resource name. It is None until the classes are known."""
        informer = self._classes.informer
        if not informer.synced.is_set():
            return None if self._is_needed.is_set() and not informer.error else False
        return any(item["spec"].get("extendedResourceName") for item in informer.items.values())

    def class_name(self, device: HostPathDevice) -> str | None:
        """The name stays in the status until the class is gone, so that the next operator looks for it."""
        informer, name = self._classes.informer, device.device_class_name
        if informer.synced.is_set():
            return name if device.spec.uses_dra or name in informer.items else None
        return name if device.spec.uses_dra else None if self._watch_error else device.status.device_class_name

    def warnings(self, device: HostPathDevice) -> list[ConditionValue]:
        informer = self._classes.informer
        live = informer.items.get(device.device_class_name)
        if informer.synced.is_set():
            is_dropped = bool(live and not live["spec"].get("extendedResourceName"))
        else:
            is_dropped = bool(device.status.condition(NO_EXTENDED_RESOURCE))
        message = (
            f"a pod that has {device.resource_name} in its limits stays Pending, because the cluster has no extended"
            " resources for DRA. Those are on by default from Kubernetes 1.36, and the feature gate DRAExtendedResource"
            f" before. Give the pod a ResourceClaim for the DeviceClass {device.device_class_name}"
        )
        is_shown = device.spec.uses_dra and is_dropped
        return [ConditionValue(NO_EXTENDED_RESOURCE, True, NO_EXTENDED_RESOURCE, message)] if is_shown else []

    def obstacle(self, device: HostPathDevice) -> list[ConditionValue] | None:
        """Returns the device's conditions while its DeviceClass is not as it should be, and None once it is."""
        if not device.spec.uses_dra:
            return None
        error = self._watch_error
        if error and error.status == 404:
            message = "api: DRA needs resource.k8s.io/v1, which Kubernetes has from 1.34: write api: DevicePlugin"
            return health("Stalled", "DRAUnavailable", message)
        if cause := error.message if error else self._classes.errors.get(device.device_class_name):
            return health("Stalled", "DeviceClassRefused", f"cannot set up its DeviceClass: {cause}")
        if self._classes.informer.synced.is_set():
            is_settled = self._classes.is_settled(device_class(device))
        else:
            # A restart of the operator must not take Ready away for a moment.
            is_settled = device.status.is_ready_for(device.metadata.generation)
        return None if is_settled else health("Reconciling", "Registering", "waiting for its DeviceClass")

    async def run(self) -> None:
        self._wishes_changed("")
        await self._is_needed.wait()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._classes.informer.run(optional=True))
                tasks.create_task(self._announce_watch())
                await self._classes.informer.synced.wait()
                self._changed()
                await self._classes.queue.run()
        finally:
            self._classes.informer.synced.clear()

    @property
    def _watch_error(self) -> ApiError | None:
        error = self._classes.informer.error
        return error if isinstance(error, ApiError) and error.status in (403, 404) else None

    async def _announce_watch(self) -> None:
        last = "None"
        while True:
            await asyncio.sleep(WATCH_CHECK_SECONDS)
            if (now := str(self._watch_error)) != last:
                last = now
                self._changed()

    def _concerned(self) -> list[HostPathDevice]:
        return [one for one in self._fleet.wishes.devices if one.spec.uses_dra or one.status.device_class_name]

    def _wishes_changed(self, _: str) -> None:
        if self._is_needed.is_set() or self._concerned():
            self._is_needed.set()
            self._classes.queue.add()

    def _changed(self) -> None:
        for device in self._fleet.wishes.devices:
            self._fleet.device_changed(DeviceName(device.name))
        notify(self.listeners)

    def _wanted(self) -> list[Json]:
        return [device_class(device) for device in self._fleet.wishes.devices if device.spec.uses_dra]

    def _must_stay(self, child: Json) -> bool:
        """While it is not known which API a HostPathDevice uses, its class stays."""
        return is_owned_by(child, frozen(self._fleet.wishes.unreadable_devices))
