"""Reconciles the guards' admission policies and bindings, and says what a HostPathDevice still waits for."""

import asyncio
import logging
import time
from functools import partial

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.conditions import ConditionValue, health
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import frozen
from hostfit.controller.cache.signals import DeviceName
from hostfit.controller.guards.policies import admission_policies, binding, entitled, has_guards
from hostfit.kube.children import Children
from hostfit.kube.errors import ApiError

log = logging.getLogger(__name__)

# The API server loads changed policies once a second, and does not announce when it has.
LOAD_SECONDS = 1.5
WATCH_CHECK_SECONDS = 2


class GuardReconciler:
    def __init__(self, fleet: ClusterCache) -> None:
        self._fleet = fleet
        self._built: dict[tuple[str, int], list[Json]] = {}
        self._errors: dict[tuple[str, int], str] = {}
        children = partial(Children, fleet.client, on_change=self._changed, spares=self._must_stay)
        self._policies = children(kinds.ADMISSION_POLICY, self._wanted)
        self._bindings = children(kinds.ADMISSION_BINDING, lambda: list(map(binding, self._wanted())))
        self._children = (self._policies, self._bindings)
        fleet.wishes_changed.listeners.append(self._enqueue)
        # Who wins a resource name also depends on the nodes.
        fleet.device_changed.listeners.append(self._enqueue)

    async def run(self) -> None:
        try:
            await asyncio.gather(*map(self._run_children, self._children))
        finally:
            for children in self._children:
                children.informer.synced.clear()

    def obstacle(self, device: HostPathDevice) -> list[ConditionValue] | None:
        """Returns the device's conditions while its guards are not in force, and None once they are."""
        if not has_guards(device):
            return None
        key = (device.metadata.uid, device.metadata.generation)
        policies = self._by_device().get(key, [])
        if error := self._errors.get(key):
            return health("Stalled", "GuardRefused", f"cannot build its admission policies: {error}")
        wanted = [(self._policies, policy) for policy in policies] + [(self._bindings, binding(p)) for p in policies]
        for children, manifest in wanted:
            if cause := _refusal(children, manifest["metadata"]["name"]):
                return health("Stalled", "GuardRefused", f"cannot set up its {manifest['kind']}: {cause}")
        waiting = health("Reconciling", "Guarding", "waiting for its admission policies to take effect")
        if not all(children.informer.synced.is_set() for children in self._children):
            # A restart of the operator must not take Ready away for a moment.
            return None if device.status.is_ready_for(device.metadata.generation) else waiting
        if not all(children.is_settled(manifest) for children, manifest in wanted):
            return waiting
        written = [children.written_at.get(manifest["metadata"]["name"]) for children, manifest in wanted]
        remaining = max((at + LOAD_SECONDS - time.monotonic() for at in written if at), default=0)
        if remaining > 0:
            asyncio.get_running_loop().call_later(remaining, self._fleet.device_changed, DeviceName(device.name))
            return waiting
        return None

    async def _run_children(self, children: Children) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(children.informer.run())
            tasks.create_task(self._announce_watch(children))
            await children.informer.synced.wait()
            self._changed()
            await children.queue.run()

    async def _announce_watch(self, children: Children) -> None:
        """Polls, because no event announces that a watch has failed or recovered."""
        last = None
        while True:
            await asyncio.sleep(WATCH_CHECK_SECONDS)
            if (cause := _watch_refusal(children)) != last:
                last = cause
                self._changed()

    def _enqueue(self, _: str) -> None:
        for children in self._children:
            children.queue.add()

    def _changed(self) -> None:
        for device in filter(has_guards, self._fleet.wishes.devices):
            self._fleet.device_changed(DeviceName(device.name))

    def _wanted(self) -> list[Json]:
        return [policy for policies in self._by_device().values() for policy in policies]

    def _by_device(self) -> dict[tuple[str, int], list[Json]]:
        """The policies, by their owner's UID and generation."""
        fleet, known, known_errors = self._fleet, self._built, self._errors
        self._built, self._errors = {}, {}
        if any(map(has_guards, fleet.wishes.devices)):
            serving = {name for name, total in fleet.tallies.devices.items() if total.selected > len(total.conflicts)}
            for device in entitled(fleet.wishes.devices, serving):
                key = (device.metadata.uid, device.metadata.generation)
                try:
                    self._built[key] = known.get(key) or admission_policies(device, fleet.namespace)
                except Exception as error:
                    self._errors[key] = f"{type(error).__name__}: {error}"
                    if key not in known_errors:
                        log.exception("cannot build the admission policies of %s", device.name)
        return self._built

    def _must_stay(self, child: Json) -> bool:
        """While it is not known which policies a HostPathDevice needs, its guards stay as they are."""
        unknown = {device.metadata.uid for device in frozen(self._fleet.wishes.unreadable_devices)}
        unknown |= {uid for uid, _ in self._errors}
        return any(owner["uid"] in unknown for owner in child["metadata"].get("ownerReferences", ()))


def _watch_refusal(children: Children) -> str | None:
    error = children.informer.error
    return error.message if isinstance(error, ApiError) and error.status in (403, 404) else None


def _refusal(children: Children, name: str) -> str | None:
    return children.errors.get(name) or _watch_refusal(children)
