"""Each node's last report, set against the pods that are bound or promised to it."""

from collections.abc import Callable, Container

from hostfit.core.fit import Outlook, touches
from hostfit.core.nodes import NodeFacts
from hostfit.core.pods import PodFacts
from hostfit.core.storage.space import NO_DISKS, Charge, NodeDisks


class Account:
    __slots__ = (
        "_outlook",
        "bound",
        "charges",
        "doubted",
        "held",
        "nominated",
        "report",
        "reserved",
        "resting",
        "resting_disks",
    )

    def __init__(self) -> None:
        self.report: NodeFacts | None = None
        # All by UID, so that a pod re-created under its name is another pod.
        self.bound: dict[str, PodFacts] = {}
        self.reserved: dict[str, PodFacts] = {}
        self.nominated: dict[str, PodFacts] = {}
        self.held: dict[str, PodFacts] = {}
        """Pods that keep their room here while their volumes are made, or while they are candidates."""
        self.charges: dict[str, Charge] = {}
        """By name, its PersistentVolumes."""
        self.resting_disks: frozenset[str] = frozenset()
        self.doubted: frozenset[str] = frozenset()
        """Pods in flight whose zones cannot be worked out, since something that was there before them has gone."""
        self.resting = False
        self._outlook: Outlook | None = None

    def in_flight(self) -> dict[str, PodFacts]:
        """Bound or reserved, and not yet in the report."""
        if self.report is None:
            return {}
        included, layout = self.report.included, self.report.state.layout
        pods = (self.bound | self.reserved).items()
        return {uid: pod for uid, pod in pods if uid not in included and touches(pod.demand, layout)}

    def outlook(self, pod: PodFacts | None = None, without: Container[str] = ()) -> Outlook | None:
        """As `pod` finds it: its own promise aside, and with the pods that preemption has made room for."""
        if self.report is None:
            return None
        is_known = pod and any(pod.uid in pods for pods in (self.reserved, self.held, self.bound))
        is_usual = not (without or self.nominated or is_known)
        if is_usual and self._outlook:
            return self._outlook
        coming, layout = self.in_flight(), self.report.state.layout
        nominees = (other for other in self.nominated.values() if pod and other.priority >= pod.priority)
        for other in (*self.held.values(), *nominees):
            if other.uid not in self.report.included and touches(other.demand, layout):
                coming[other.uid] = other
        arriving = [other for uid, other in coming.items() if uid not in without and not (pod and pod.uid == uid)]
        staying = {uid for uid, other in self.bound.items() if not other.deleting} | self.reserved.keys()
        outlook = Outlook(
            node=self.report,
            arriving=tuple(other.demand for other in arriving),
            leaving=tuple(holding for holding in self.report.holdings if holding.uid not in staying),
            in_doubt=self.resting or bool(self.doubted) or any(other.deleting for other in arriving),
            spaces=self.report.disks.left(self.charges, self.resting_disks),
        )
        if is_usual:
            self._outlook = outlook
        return outlook

    def settle(self, something_left: bool) -> None:
        """Call after each change."""
        self._outlook = None
        if something_left or self.doubted:
            flying = self.in_flight().keys()
            self.doubted = frozenset(flying if something_left else flying & self.doubted)

    @property
    def is_empty(self) -> bool:
        return not (self.report or self.bound or self.reserved or self.nominated or self.held or self.charges)


class Accounts:
    """Feed it every change of a TopologyStatus or a pod, in any order."""

    def __init__(self) -> None:
        self.nodes: dict[str, Account] = {}
        self.listeners: list[Callable[[str], None]] = []
        """Each is told the name of a node where a pod's fit may have changed."""
        self.with_nominees: set[str] = set()
        self._reserved_on: dict[str, str] = {}
        self._held_on: dict[str, str] = {}
        self._ordered_on: dict[str, str] = {}
        self._offered_on: dict[str, str] = {}
        self._unbound: dict[str, PodFacts] = {}

    def outlook(self, node: str, pod: PodFacts | None = None) -> Outlook | None:
        account = self.nodes.get(node)
        return account.outlook(pod) if account else None

    def reserved_on(self, uid: str) -> str | None:
        return self._reserved_on.get(uid)

    def held_on(self, uid: str) -> str | None:
        return self._held_on.get(uid)

    def disks(self, node: str) -> NodeDisks:
        account = self.nodes.get(node)
        return account.report.disks if account and account.report else NO_DISKS

    def set_report(self, node: str, report: NodeFacts | None) -> None:
        account = self._account(node)
        old, account.report, account.resting = account.report, report, False
        freed = bool(old and report and not _held(old) <= _held(report) | report.included)
        self._changed(node, something_left=freed)
        before, after = _ordering_pods(old), _ordering_pods(report)
        for uid in before ^ after:
            if uid in after:
                self._ordered_on[uid] = node
            elif self._ordered_on.get(uid) == node:
                del self._ordered_on[uid]
            self._move_hold(uid)

    def set_charge(self, node: str, volume: str, charge: Charge | None) -> None:
        charges = self._account(node).charges
        charges.pop(volume, None)
        if charge:
            charges[volume] = charge
        self._changed(node)

    def set_pod(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and new and old.uid != new.uid:
            self.set_pod(old, None)
            old = None
        if old and old.nominated_node:
            self._account(old.nominated_node).nominated.pop(old.uid, None)
            self._changed(old.nominated_node)
        if new and new.nominated_node and not (new.deleting or new.finished or new.demand.is_empty):
            self._account(new.nominated_node).nominated[new.uid] = new
            self._changed(new.nominated_node)
        pod = new or old
        if pod is None:
            return
        ended = new is None or new.finished
        if pod.node and not pod.demand.is_empty:
            self._set_bound(pod, ended)
        if pod.node or ended:
            self.release(pod.uid, may_have_run=ended)
        if pod.node or ended or pod.deleting or pod.demand.is_empty:
            self._unbound.pop(pod.uid, None)
        else:
            self._unbound[pod.uid] = pod
        self._move_hold(pod.uid)

    def reserve(self, pod: PodFacts, node: str) -> None:
        """Counts the pod on the node until it is seen bound, it ends, or it is released."""
        self.release(pod.uid)
        if not pod.demand.is_empty:
            self._reserved_on[pod.uid] = node
            self._account(node).reserved[pod.uid] = pod
            self._changed(node)

    def release(self, uid: str, may_have_run: bool = False) -> None:
        if node := self._reserved_on.pop(uid, None):
            account = self.nodes[node]
            was_flying = may_have_run and uid in account.in_flight()
            del account.reserved[uid]
            self._changed(node, something_left=was_flying)

    def hold(self, uid: str, node: str | None) -> None:
        """Keeps room for a pod that no kubelet knows of, so that its leaving puts nothing in doubt. None ends that."""
        self._offered_on.pop(uid, None)
        if node:
            self._offered_on[uid] = node
        self._move_hold(uid)

    def rest(self, node: str, resting: bool = True) -> None:
        """A resting node takes no pod that needs its zones. Its next report ends that."""
        if account := self.nodes.get(node):
            account.resting = resting
            self._changed(node)

    def rest_disk(self, node: str, disk: str, resting: bool = True) -> None:
        """A resting disk gets no new volume."""
        if account := self.nodes.get(node):
            account.resting_disks = account.resting_disks | {disk} if resting else account.resting_disks - {disk}
            self._changed(node)

    def _move_hold(self, uid: str) -> None:
        pod, old = self._unbound.get(uid), self._held_on.get(uid)
        new = self._ordered_on.get(uid, self._offered_on.get(uid)) if pod else None
        if old and old != new:
            del self._held_on[uid], self.nodes[old].held[uid]
            self._changed(old)
        if pod and new and old != new:
            self._held_on[uid], self._account(new).held[uid] = new, pod
            self._changed(new)

    def _set_bound(self, pod: PodFacts, ended: bool) -> None:
        account = self._account(pod.node)
        was_flying = ended and pod.uid in account.in_flight()
        if ended:
            account.bound.pop(pod.uid, None)
        else:
            account.bound[pod.uid] = pod
        self._changed(pod.node, something_left=was_flying)

    def _account(self, node: str) -> Account:
        if node not in self.nodes:
            self.nodes[node] = Account()
        return self.nodes[node]

    def _changed(self, node: str, something_left: bool = False) -> None:
        account = self.nodes[node]
        account.settle(something_left)
        (self.with_nominees.add if account.nominated else self.with_nominees.discard)(node)
        if account.is_empty:
            del self.nodes[node]
        for listener in self.listeners:
            listener(node)


def _held(report: NodeFacts) -> set[str]:
    return {holding.uid or f"{holding.namespace}/{holding.name}" for holding in report.holdings}


def _ordering_pods(report: NodeFacts | None) -> set[str]:
    return {order.pod_uid for order in report.disks.orders if order.pod_uid} if report else set()
