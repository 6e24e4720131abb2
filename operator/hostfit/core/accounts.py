"""Each node's last report, set against the pods that are bound or promised to it."""

from collections.abc import Callable, Container

from hostfit.core.fit import Outlook, touches
from hostfit.core.nodes import NodeFacts
from hostfit.core.pods import PodFacts


class Account:
    __slots__ = ("_outlook", "bound", "doubted", "nominated", "report", "reserved", "resting")

    def __init__(self) -> None:
        self.report: NodeFacts | None = None
        # All by UID, so that a pod re-created under its name is another pod.
        self.bound: dict[str, PodFacts] = {}
        self.reserved: dict[str, PodFacts] = {}
        self.nominated: dict[str, PodFacts] = {}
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
        is_usual = not (without or self.nominated or (pod and (pod.uid in self.reserved or pod.uid in self.bound)))
        if is_usual and self._outlook:
            return self._outlook
        coming, layout = self.in_flight(), self.report.state.layout
        for uid, other in self.nominated.items():
            if pod and other.priority >= pod.priority and touches(other.demand, layout):
                coming[uid] = other
        arriving = [other for uid, other in coming.items() if uid not in without and not (pod and pod.uid == uid)]
        staying = {uid for uid, other in self.bound.items() if not other.deleting} | self.reserved.keys()
        outlook = Outlook(
            node=self.report,
            arriving=tuple(other.demand for other in arriving),
            leaving=tuple(holding for holding in self.report.holdings if holding.uid not in staying),
            in_doubt=self.resting or bool(self.doubted) or any(other.deleting for other in arriving),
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
        return not (self.report or self.bound or self.reserved or self.nominated)


class Accounts:
    """Feed it every change of a TopologyStatus or a pod, in any order."""

    def __init__(self) -> None:
        self.nodes: dict[str, Account] = {}
        self.listeners: list[Callable[[str], None]] = []
        """Each is told the name of a node where a pod's fit may have changed."""
        self.with_nominees: set[str] = set()
        self._reserved_on: dict[str, str] = {}

    def outlook(self, node: str, pod: PodFacts | None = None) -> Outlook | None:
        account = self.nodes.get(node)
        return account.outlook(pod) if account else None

    def reserved_on(self, uid: str) -> str | None:
        return self._reserved_on.get(uid)

    def set_report(self, node: str, report: NodeFacts | None) -> None:
        account = self._account(node)
        old, account.report, account.resting = account.report, report, False
        freed = bool(old and report and not _held(old) <= _held(report) | report.included)
        self._changed(node, something_left=freed)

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

    def rest(self, node: str, resting: bool = True) -> None:
        """A resting node takes no pod that needs its zones. Its next report ends that."""
        if account := self.nodes.get(node):
            account.resting = resting
            self._changed(node)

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
