"""Connects the cache to a work queue and a level-triggered reconciler for each kind."""

import asyncio
from functools import partial
from typing import Any

from hostfit.api import kinds
from hostfit.api.base import Json, Resource
from hostfit.api.names import AGENT, DRAINS_LABEL
from hostfit.controller.adoption.reconciler import AdoptionReconciler
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.debounce import STATUS_PAUSE_SECONDS, status_pause
from hostfit.controller.cache.desired_state import frozen
from hostfit.controller.cache.event_cache import Event, EventCache
from hostfit.controller.device_classes.reconciler import DeviceClassReconciler
from hostfit.controller.guards.reconciler import GuardReconciler
from hostfit.controller.install import Install, owners
from hostfit.controller.loss.holders import LostHolders
from hostfit.controller.loss.rejected import RejectedPods
from hostfit.controller.reconcilers.clustertarget import ClusterTargetReconciler
from hostfit.controller.reconcilers.hostpathdevice import reconcile_device
from hostfit.controller.reconcilers.node import reconcile_node
from hostfit.controller.reconcilers.topologypolicy import reconcile_policy
from hostfit.controller.workloads.agent import agent_daemon_set
from hostfit.controller.workloads.agent_upgrade import FirstReleaseAgents
from hostfit.controller.workloads.disks import disks_daemon_set
from hostfit.controller.workloads.scheduler import SchedulerWorkload
from hostfit.kube.children import Children
from hostfit.kube.client import Client
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue

NODE_WORKERS = 8
RELIST_SECONDS = 30


class Operator:
    """Every replica runs `watch`, and the leader also runs `reconcile`."""

    def __init__(self, client: Client, install: Install) -> None:
        self._install = install
        self.fleet = fleet = ClusterCache(client, install.options.namespace)
        self.synced = asyncio.Event()

        guards, adoption = GuardReconciler(fleet), AdoptionReconciler(fleet)
        classes = DeviceClassReconciler(fleet)
        scheduler = SchedulerWorkload(fleet, install, lambda: classes.has_extended_resources)
        classes.listeners += (child.queue.add for child in scheduler.children)
        self.targets = targets = ClusterTargetReconciler(client, install, STATUS_PAUSE_SECONDS)
        # These run their own watches. Neither the start nor the probes depend on those.
        self._self_watching = (guards, adoption, classes, LostHolders(fleet), RejectedPods(fleet), targets.proxy)

        nodes = WorkQueue("node", partial(reconcile_node, fleet), NODE_WORKERS)
        device = partial(reconcile_device, fleet, guards, classes=classes)
        devices = WorkQueue("HostPathDevice", device, 2, self._device_pause)
        policy = partial(reconcile_policy, fleet, scheduler, adoption=adoption)
        policies = WorkQueue("TopologyPolicy", policy, 2, self._policy_pause)
        self.device_queue, self.policy_queue = devices, policies
        # A status also changes with the nodes, and with what a list finds.
        fleet.node_changed.listeners.append(nodes.add)
        fleet.device_changed.listeners.append(devices.add)
        fleet.policy_changed.listeners.append(policies.add)

        # Kubernetes tracks a DaemonSet's pending work by name. One that is re-created at once can inherit it and stall.
        daemon_sets = Children(client, kinds.DAEMON_SET, self._daemon_sets, fleet.namespace, rest_seconds=1.5)
        fleet.rollouts_changed.listeners.append(daemon_sets.queue.add)
        self._old_agents = FirstReleaseAgents(fleet, partial(self._has_new_template, daemon_sets))
        children = [daemon_sets, *scheduler.children]
        for child in children:
            fleet.wishes_changed.listeners.append(child.queue.add)

        written_by_users: list[Informer[Any]] = [fleet.devices, fleet.policies, targets.informer]
        self.users_kinds = {informer.kind.plural: informer for informer in written_by_users}
        self._watched: list[Informer[Any]] = [
            fleet.nodes,
            fleet.reports,
            fleet.agents,
            scheduler.pods,
            targets.proxy.nodes,
        ]
        self._watched += [child.informer for child in children]
        self._relists = WorkQueue("list", self._relist, workers=2, pause=0.05)
        self._queues = [nodes, devices, policies, targets.queue, scheduler.failover.queue, self._old_agents.queue]
        self._queues += [child.queue for child in children]
        self._upgrades = scheduler.upgrades

    @property
    def informers(self) -> list[Informer[Any]]:
        return [*self.users_kinds.values(), *self._watched]

    def cache_event(self, cache: EventCache[Any], event: Event) -> None:
        """Stores the body of one of kopf's events."""
        if event["type"] is None:
            # kopf lists after a gap in its watch. If the gap hid a change, it may also hide a deletion.
            metadata = event["object"]["metadata"]
            self.notice(cache.kind.plural, metadata["name"], metadata["resourceVersion"])
        elif cache.is_behind_the_list(event):
            self._relists.add(cache.kind.plural)
        cache.apply_event(event)

    def notice(self, plural: str, name: str, version: str | None) -> None:
        """Lists the kind again soon, unless the cache has this version of the object already."""
        if version is None or not self.users_kinds[plural].has_seen(name, version):
            self._relists.add(plural)

    async def _relist(self, plural: str) -> None:
        """Runs at the start and then periodically, because kopf reports no deletion that falls in a watch's gap."""
        await self.users_kinds[plural].relist()
        self._relists.add_after(plural, RELIST_SECONDS)
        # A policy's status also says whether the reports can be read at all, and no event announces that.
        self.fleet.recheck_policies()

    def _device_pause(self, name: str) -> float:
        totals = self.fleet.tallies.devices.get(name)
        return status_pause(len(totals.waiting) if totals else 0)

    def _policy_pause(self, name: str) -> float:
        totals = self.fleet.tallies.policies.get(name)
        return status_pause(len(totals.waiting) if totals else 0)

    def _has_new_template(self, daemon_sets: Children) -> bool:
        agents = daemon_sets.informer.items.get(AGENT)
        if not agents or agents.get("status", {}).get("observedGeneration") != agents["metadata"]["generation"]:
            return False
        return DRAINS_LABEL in agents["spec"]["template"]["metadata"]["labels"]

    def _daemon_sets(self) -> list[Json]:
        """Each DaemonSet exists for as long as some resource needs it."""
        desired, totals = self.fleet.wishes, self.fleet.tallies
        frozen_devices, frozen_policies = frozen(desired.unreadable_devices), frozen(desired.unreadable_policies)
        daemon_sets = []
        agent_owners = owners([*desired.devices, *frozen_devices], [*desired.policies, *frozen_policies])
        if agent_owners := agent_owners or self._reports_of(totals.lingering):
            rolls = not self._old_agents.remain
            daemon_sets.append(
                agent_daemon_set(self._install, agent_owners, totals.agents.max_unavailable, rolls=rolls)
            )
        with_pools: list[Resource] = [policy for policy in desired.policies if policy.spec.storage_pools]
        if totals.disks.live or totals.disks.down:
            # The pools that nodes have may be those of a policy that cannot be read.
            with_pools += frozen_policies
        if disks_owners := owners((), with_pools) or self._reports_of(totals.unmounting):
            daemon_sets.append(disks_daemon_set(self._install, disks_owners, totals.disks.max_unavailable))
        return daemon_sets

    def _reports_of(self, nodes: set[str]) -> list[Json]:
        """After the last resource, a DaemonSet belongs to the TopologyStatuses of the nodes that still need it."""
        reports = (self.fleet.reports.items.get(name) for name in sorted(nodes))
        return [kinds.TOPOLOGY_STATUS.reference(one.metadata.name, one.metadata.uid) for one in reports if one][:100]

    async def watch(self) -> None:
        """Keeps the caches current. A standby does so too, so that it can serve status and take over at once."""
        async with asyncio.TaskGroup() as tasks:
            for plural in self.users_kinds:
                self._relists.add(plural)
            tasks.create_task(self._relists.run())
            tasks.create_task(self._upgrades.run())
            for informer in self._watched:
                tasks.create_task(informer.run())
            # Reconciling from incomplete caches would delete children that are still wanted.
            for informer in self.informers:
                await informer.synced.wait()
            self.synced.set()

    async def reconcile(self) -> None:
        """Runs the reconcilers. Only the leader calls it, and only once the caches are in sync."""
        async with asyncio.TaskGroup() as tasks:
            for queue in self._queues:
                tasks.create_task(queue.run())
            for reconciler in self._self_watching:
                tasks.create_task(reconciler.run())
