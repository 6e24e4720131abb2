"""What scheduling needs to know of a pod."""

import sys
from typing import NamedTuple

from msgspec import Struct

from hostfit.api.builtin import Pod
from hostfit.core.admission import Demand, Reason, demand_of
from hostfit.core.sharing import shared

_REJECTIONS = frozenset(Reason)


class Rejection(NamedTuple):
    reason: str
    message: str
    predicted: str


class PodFacts(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    demand: Demand
    node: str = ""
    priority: int = 0
    labels: tuple[tuple[str, str], ...] = ()
    nominated_node: str = ""
    scheduler: str = ""
    unschedulable: bool = False
    claims: tuple[str, ...] = ()
    """As namespace/name, while the pod has no node."""
    deleting: bool = False
    finished: bool = False
    rejection: Rejection | None = None
    """The kubelet's, of a pod that we bound."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


def facts_of(pod: Pod) -> PodFacts:
    """Raises ValueError for resources that the API server would refuse."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    predicted, rejection = metadata.annotations.predicted, None
    if predicted and pod.finished and status.reason in _REJECTIONS:
        rejection = Rejection(status.reason, status.message, predicted)
    return PodFacts(
        uid=metadata.uid,
        namespace=sys.intern(metadata.namespace),
        name=metadata.name,
        demand=shared(demand_of(spec)),
        node=sys.intern(spec.node_name),
        priority=spec.priority,
        labels=shared(tuple(metadata.labels.items())),
        nominated_node="" if spec.node_name else status.nominated_node_name,
        scheduler=sys.intern(spec.scheduler_name),
        unschedulable=pod.unschedulable,
        claims=() if spec.node_name else tuple(f"{metadata.namespace}/{name}" for name in pod.claim_names),
        deleting=metadata.deletion_timestamp is not None,
        finished=pod.finished,
        rejection=rejection,
    )
