"""The scheduler cache: each node's last report, with the pods and reservations that the report may not include."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec.structs import replace

from hostfit.api.disks import VolumeOrder
from hostfit.core.listeners import notify
from hostfit.core.scheduling.fit import NodeSnapshot, touches
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.storage.disks import NO_DISKS, NodeDisks, VolumeUsage
from hostfit.core.storage.owners import DiskOwners

Names = frozenset[tuple[str, str]]
_NOBODY: Names = frozenset()


class ReservationKind(StrEnum):
    """Why capacity is kept for an unbound pod, and for how long. A pod has at most one reservation of each kind."""

    ASSUMED = auto()
    """The pod is being bound.

    It lasts from `reserve` until the pod is seen bound, the pod ends, or `release`. A kubelet may already have the pod,
    so it counts as in flight, and its end puts the zones of the other pods in flight in doubt.
    """
    VOLUME = auto()
    """The pod waits for its volumes.

    It lasts while a volume order in the node's report names the pod, and the pod is unbound and not being deleted.
    No kubelet has the pod, so its end puts nothing in doubt.
    """
    CANDIDATE = auto()
    """The pod is another cluster's candidate, and may not start yet.

    It lasts from `hold(uid, node)` until `hold(uid, None)`, and otherwise behaves like VOLUME. A pod that qualifies
    for both has only the VOLUME reservation.
    """
    PREEMPTOR = auto()
    """The pod has preempted others on the node, and kube-scheduler has since cleared its nomination.

    It lasts from `await_pod` until `stop_awaiting`. Pods of higher priority ignore it. Pods of lower priority are kept
    off the whole node, since they could also take the host ports or ordinary requests that the preemptor needs.
    """


_ASSUMED, _VOLUME = ReservationKind.ASSUMED, ReservationKind.VOLUME
_CANDIDATE, _PREEMPTOR = ReservationKind.CANDIDATE, ReservationKind.PREEMPTOR
_Key = tuple[str, ReservationKind]
"""A pod's UID, and a kind."""


class Reservation(NamedTuple):
    """Capacity on one node that is kept for one pod."""

    kind: ReservationKind
    pod: PodFacts
    node: str

    @property
    def key(self) -> _Key:
        return self.pod.uid, self.kind


class CachedNode:
    __slots__ = (
        "_snapshot",
        "bound",
        "charges",
        "doubted",
        "nominated",
        "parting",
        "report",
        "reservations",
        "resting",
        "resting_disks",
        "taken_disks",
        "unpinned",
    )

    def __init__(self) -> None:
        self.report: NodeFacts | None = None
        # Pods are keyed by UID, so a pod that is re-created under the same name is another pod.
        self.bound: dict[str, PodFacts] = {}
        self.nominated: dict[str, PodFacts] = {}
        self.reservations: dict[_Key, Reservation] = {}
        self.unpinned: dict[str, PodFacts] = {}
        """Bound or nominated pods that need no NUMA zone. They count only in the node's totals."""
        self.parting = _NOBODY
        """The namespace and name of each pod that has left the API, and still has an allocation in the kubelet."""
        self.charges: dict[str, VolumeUsage] = {}
        """The node's PersistentVolumes, by name."""
        self.resting_disks: frozenset[str] = frozenset()
        """The IDs of the disks that are in a cooldown after a failure."""
        self.taken_disks: dict[str, str] | None = None
        """For each disk that belongs to another node, its ID and the cause."""
        self.doubted: frozenset[str] = frozenset()
        """Pods in flight whose zones cannot be predicted, because a pod that was there before them has gone."""
        self.resting = False
        """Whether the node is in a cooldown after its kubelet rejected a pod."""
        self._snapshot: NodeSnapshot | None = None

    @property
    def reserved(self) -> Mapping[str, PodFacts]:
        """The pods with an ASSUMED reservation, by UID."""
        return self._pods_with(_ASSUMED)

    @property
    def held(self) -> Mapping[str, PodFacts]:
        """The pods with a VOLUME or CANDIDATE reservation, by UID."""
        return self._pods_with(_VOLUME, _CANDIDATE)

    @property
    def awaited(self) -> Mapping[str, PodFacts]:
        """The pods with a PREEMPTOR reservation, by UID."""
        return self._pods_with(_PREEMPTOR)

    def _pods_with(self, *kinds: ReservationKind) -> dict[str, PodFacts]:
        if not self.reservations:
            return {}
        return {one.pod.uid: one.pod for one in self.reservations.values() if one.kind in kinds}

    def in_flight(self) -> dict[str, PodFacts]:
        """The bound and assumed pods that the report does not include yet."""
        if self.report is None:
            return {}
        included, layout = self.report.included, self.report.state.layout
        pods = {**self.bound, **self.reserved}
        return {uid: pod for uid, pod in pods.items() if uid not in included and touches(pod.demand, layout)}

    def counted_against(self, pod: PodFacts) -> Iterator[PodFacts]:
        """The pods that kube-scheduler subtracts from the node's totals when it tries `pod` here."""
        others = (self.nominated | self.unpinned).items()
        pods = {uid: other for uid, other in others if other.node or other.priority >= pod.priority}
        pods |= {**self.held, **self.reserved, **self.bound}
        return (other for uid, other in pods.items() if uid != pod.uid)

    def outlook(self, pod: PodFacts | None = None, without: Container[str] = ()) -> NodeSnapshot | None:
        """The node snapshot for `pod`. It leaves out that pod, and the pods in flight whose UIDs are in `without`."""
        if self.report is None:
            return None
        is_here = pod is not None and (pod.uid in self.bound or self._has_reservation(pod.uid))
        if without or is_here:
            return self._take_snapshot(self.report, pod, without)
        if self._snapshot:
            return self._snapshot
        snapshot = self._take_snapshot(self.report, pod, without)
        # With nominees, the snapshot depends on the priority of the pod that asks.
        if not self.has_nominees():
            self._snapshot = snapshot
        return snapshot

    def _has_reservation(self, uid: str) -> bool:
        return bool(self.reservations) and any((uid, kind) in self.reservations for kind in ReservationKind)

    def has_nominees(self) -> bool:
        return bool(self.nominated or self._pods_with(_PREEMPTOR))

    def _take_snapshot(self, report: NodeFacts, pod: PodFacts | None, without: Container[str]) -> NodeSnapshot:
        coming, preemptors = self.in_flight(), self._pods_with(_PREEMPTOR)
        nominees = [other for other in self.nominated.values() if pod and self._goes_first(other, pod)]
        nominees += [other for other in preemptors.values() if pod and other.priority >= pod.priority]
        for other in (*self.held.values(), *nominees):
            if other.uid not in report.included and touches(other.demand, report.state.layout):
                coming[other.uid] = other
        if pod:
            coming.pop(pod.uid, None)
        arriving = [other for uid, other in coming.items() if uid not in without]
        staying = {uid for uid, other in self.bound.items() if not other.deleting} | self.reserved.keys()
        return NodeSnapshot(
            node=report,
            arriving=tuple(other.demand for other in arriving),
            leaving=tuple(allocation for allocation in report.holdings if allocation.uid not in staying),
            in_doubt=self.resting or bool(self.doubted) or any(other.deleting for other in arriving),
            spaces=report.disks.left(self.charges, self.resting_disks, self.taken_disks),
            yields=any(pod and other.priority > pod.priority for other in preemptors.values()),
        )

    def _goes_first(self, nominee: PodFacts, pod: PodFacts) -> bool:
        if nominee.priority != pod.priority or not nominee.may_wait_to_bind:
            return nominee.priority >= pod.priority
        # kube-scheduler may have chosen this node for both. If each counted the other, neither would be bound.
        if (pod.uid, _VOLUME) in self.reservations:
            return False
        return not (pod.may_wait_to_bind and pod.uid in self.nominated and pod.uid < nominee.uid)

    def settle(self, something_left: bool) -> None:
        """Call this after each change. `something_left` means that the kubelet may have freed an allocation."""
        self._snapshot = None
        if something_left:
            self.doubted = frozenset(self.in_flight())
        elif self.doubted:
            self.doubted = self.doubted.intersection(self.in_flight())

    @property
    def is_empty(self) -> bool:
        return not (self.report or self.charges or self.bound or self.nominated or self.unpinned or self.reservations)


class SchedulerCache:
    """Give it every change of a TopologyStatus or a pod, in any order."""

    def __init__(self) -> None:
        self.nodes: dict[str, CachedNode] = {}
        self.listeners: list[Callable[[str], None]] = []
        """Each is called with the name of a node where a pod's fit may have changed."""
        self.disk_owners = DiskOwners()
        self.with_nominees: set[str] = set()
        """The nodes with a nominated pod or a PREEMPTOR reservation."""
        self._reservations: dict[_Key, Reservation] = {}
        # A VOLUME or CANDIDATE reservation is asked for by UID, perhaps before the pod is known. It is in force only
        # while the pod is in `_unbound`.
        self._requested_nodes: dict[_Key, str] = {}
        self._unbound: dict[str, PodFacts] = {}

    def outlook(self, node: str, pod: PodFacts | None = None) -> NodeSnapshot | None:
        """The node snapshot for `pod`, or None if the node has no report."""
        cached = self.nodes.get(node)
        return cached.outlook(pod) if cached else None

    def reservation(self, uid: str, *kinds: ReservationKind) -> Reservation | None:
        """The pod's reservation of the first of these kinds that it has."""
        for kind in kinds:
            if found := self._reservations.get((uid, kind)):
                return found
        return None

    def reserved_on(self, uid: str) -> str | None:
        """The node of the pod's ASSUMED reservation."""
        return _node_of(self.reservation(uid, _ASSUMED))

    def held_on(self, uid: str) -> str | None:
        """The node of the pod's VOLUME or CANDIDATE reservation."""
        return _node_of(self.reservation(uid, _VOLUME, _CANDIDATE))

    def awaited_on(self, uid: str) -> str | None:
        """The node of the pod's PREEMPTOR reservation."""
        return _node_of(self.reservation(uid, _PREEMPTOR))

    def disks(self, node: str) -> NodeDisks:
        cached = self.nodes.get(node)
        return cached.report.disks if cached and cached.report else NO_DISKS

    def set_report(self, node: str, report: NodeFacts | None) -> None:
        cached = self._node(node)
        old, cached.report = cached.report, report
        cached.resting = False
        cached.parting = _parting(old, report, cached.parting)
        freed = bool(old and report and _allocated_pods(old) - _allocated_pods(report) - report.included)
        self._update_disk_owners(node)
        self._changed(node, something_left=freed)
        before, after = _pods_with_orders(old), _pods_with_orders(report)
        for uid in before ^ after:
            if uid in after:
                self._requested_nodes[uid, _VOLUME] = node
            elif self._requested_nodes.get((uid, _VOLUME)) == node:
                del self._requested_nodes[uid, _VOLUME]
            self._apply_requests(uid)

    def assume_orders(self, node: str, orders: Iterable[VolumeOrder]) -> None:
        """Adds volume orders that are about to be written. They last until the next `set_report`."""
        if (cached := self.nodes.get(node)) and (report := cached.report):
            disks = replace(report.disks, orders=(*report.disks.orders, *orders))
            self.set_report(node, replace(report, disks=disks))

    def set_charge(self, node: str, volume: str, charge: VolumeUsage | None) -> None:
        """Records what a PersistentVolume takes of a disk. None means that it is gone."""
        charges = self._node(node).charges
        charges.pop(volume, None)
        if charge:
            charges[volume] = charge
        self._update_disk_owners(node)
        self._changed(node)

    def set_pod(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and new and old.uid != new.uid:
            self.set_pod(old, None)
            old = None
        if old and old.nominated_node:
            self._node(old.nominated_node).nominated.pop(old.uid, None)
            self._changed(old.nominated_node)
        if new and new.nominated_node and not (new.deleting or new.finished or new.demand.is_empty):
            self._node(new.nominated_node).nominated[new.uid] = new
            self._changed(new.nominated_node)
        pod = new or old
        if pod is None:
            return
        ended = new is None or new.finished
        self._move_unpinned(old, new)
        if pod.node and not pod.demand.is_empty:
            self._set_bound(pod, ended)
        if pod.node or ended:
            self.release(pod.uid, may_have_run=ended)
        if pod.node or ended or pod.deleting or pod.demand.is_empty:
            self._unbound.pop(pod.uid, None)
        else:
            self._unbound[pod.uid] = pod
        self._apply_requests(pod.uid)

    def reserve(self, pod: PodFacts, node: str) -> None:
        """Makes the pod's ASSUMED reservation."""
        self.release(pod.uid)
        if not pod.demand.is_empty:
            self._add(Reservation(_ASSUMED, pod, node))
        # kube-scheduler has dropped the pod's nomination too, and gives that capacity to the next pod.
        elsewhere = self.nodes.get(pod.nominated_node) if pod.nominated_node != node else None
        if elsewhere and elsewhere.nominated.pop(pod.uid, None):
            self._changed(pod.nominated_node)

    def release(self, uid: str, may_have_run: bool = False) -> None:
        """Ends the pod's ASSUMED reservation. `may_have_run` means that a kubelet may have admitted the pod."""
        if reservation := self.reservation(uid, _ASSUMED):
            was_in_flight = may_have_run and uid in self.nodes[reservation.node].in_flight()
            self._remove(reservation, something_left=was_in_flight)

    def hold(self, uid: str, node: str | None) -> None:
        """Makes the pod's CANDIDATE reservation, or ends it if `node` is None."""
        if node:
            self._requested_nodes[uid, _CANDIDATE] = node
        else:
            self._requested_nodes.pop((uid, _CANDIDATE), None)
        self._apply_requests(uid)

    def await_pod(self, pod: PodFacts, node: str) -> None:
        """Makes the pod's PREEMPTOR reservation."""
        self.stop_awaiting(pod.uid)
        self._add(Reservation(_PREEMPTOR, pod, node))

    def stop_awaiting(self, uid: str) -> None:
        """Ends the pod's PREEMPTOR reservation."""
        if reservation := self.reservation(uid, _PREEMPTOR):
            self._remove(reservation)

    def rest(self, node: str, resting: bool = True) -> None:
        """Starts or ends a cooldown, in which the node takes no pod that needs NUMA zones. A new report ends it too."""
        if cached := self.nodes.get(node):
            cached.resting = resting
            self._changed(node)

    def rest_disk(self, node: str, disk: str, resting: bool = True) -> None:
        """Starts or ends a cooldown, in which the disk gets no new volume."""
        if cached := self.nodes.get(node):
            cached.resting_disks = cached.resting_disks | {disk} if resting else cached.resting_disks - {disk}
            self._changed(node)

    def _add(self, reservation: Reservation) -> None:
        self._reservations[reservation.key] = reservation
        self._node(reservation.node).reservations[reservation.key] = reservation
        self._changed(reservation.node)

    def _remove(self, reservation: Reservation, something_left: bool = False) -> None:
        del self._reservations[reservation.key]
        del self.nodes[reservation.node].reservations[reservation.key]
        self._changed(reservation.node, something_left)

    def _apply_requests(self, uid: str) -> None:
        """Gives the pod the VOLUME or CANDIDATE reservation that it should have now, if any."""
        old, new = self.reservation(uid, _VOLUME, _CANDIDATE), self._requested(uid)
        if old and new and (old.kind, old.node) == (new.kind, new.node):
            return
        if old:
            self._remove(old)
        if new:
            self._add(new)

    def _requested(self, uid: str) -> Reservation | None:
        if pod := self._unbound.get(uid):
            for kind in (_VOLUME, _CANDIDATE):
                if node := self._requested_nodes.get((uid, kind)):
                    return Reservation(kind, pod, node)
        return None

    def _update_disk_owners(self, node: str) -> None:
        own = self.nodes[node]
        for other in self.disk_owners.update(node, self.disks(node), own.charges, is_gone=own.report is None):
            cached, taken = self.nodes.get(other), self.disk_owners.taken(other) or None
            if cached and cached.taken_disks != taken:
                cached.taken_disks = taken
                if other != node:
                    self._changed(other)

    def _move_unpinned(self, old: PodFacts | None, new: PodFacts | None) -> None:
        """No fit depends on these pods, so no listener is called."""
        if old and (cached := self.nodes.get(node := old.node or old.nominated_node)):
            cached.unpinned.pop(old.uid, None)
            if cached.is_empty:
                del self.nodes[node]
        if new and new.demand.is_empty and not new.finished and (node := new.node or new.nominated_node):
            self._node(node).unpinned[new.uid] = new

    def _set_bound(self, pod: PodFacts, ended: bool) -> None:
        cached = self._node(pod.node)
        before = cached.bound.get(pod.uid)
        if before and not ended and (before.demand, before.deleting) == (pod.demand, pod.deleting):
            cached.bound[pod.uid] = pod
            return
        was_in_flight = ended and pod.uid in cached.in_flight()
        if ended:
            cached.bound.pop(pod.uid, None)
        else:
            cached.bound[pod.uid] = pod
        self._changed(pod.node, something_left=was_in_flight)

    def _node(self, node: str) -> CachedNode:
        if node not in self.nodes:
            self.nodes[node] = CachedNode()
        return self.nodes[node]

    def _changed(self, node: str, something_left: bool = False) -> None:
        cached = self.nodes[node]
        cached.settle(something_left)
        if cached.has_nominees():
            self.with_nominees.add(node)
        else:
            self.with_nominees.discard(node)
        if cached.is_empty:
            del self.nodes[node]
        notify(self.listeners, node)


def _node_of(reservation: Reservation | None) -> str | None:
    return reservation.node if reservation else None


def _allocated_pods(report: NodeFacts) -> set[str]:
    return {allocation.uid or f"{allocation.namespace}/{allocation.name}" for allocation in report.holdings}


def _parting(old: NodeFacts | None, new: NodeFacts | None, before: Names) -> Names:
    """The pods whose allocations have lost their UID. One that never had a UID may be a static pod, which stays."""
    without_uid = {(one.namespace, one.name) for one in new.holdings if not one.uid} if new else None
    if not (old and without_uid):
        return _NOBODY
    return (before | {(one.namespace, one.name) for one in old.holdings if one.uid}) & without_uid


def _pods_with_orders(report: NodeFacts | None) -> set[str]:
    return {order.pod_uid for order in report.disks.orders if order.pod_uid} if report else set()
