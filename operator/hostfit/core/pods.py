"""What scheduling needs to know of a pod."""

import functools
import sys
from typing import NamedTuple

import msgspec
from msgspec import Struct

from hostfit.api.builtin import Pod, PodSpec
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
    offered_at: str = ""
    """When it was created, if it is another cluster's candidate and may not start yet."""
    deleting: bool = False
    finished: bool = False
    rejection: Rejection | None = None
    """The kubelet's, of a pod that we bound."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


def _demand(spec: PodSpec) -> Demand:
    """Each call and event of each replica brings the same containers, so they are read once."""
    asked = PodSpec(init_containers=spec.init_containers, containers=spec.containers, resources=spec.resources)
    return _demand_in(msgspec.json.encode(asked))


@functools.lru_cache(maxsize=1024)
def _demand_in(spec: bytes) -> Demand:
    return shared(demand_of(msgspec.json.decode(spec, type=PodSpec)))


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
        demand=_demand(spec),
        node=sys.intern(spec.node_name),
        priority=spec.priority,
        labels=shared(tuple(metadata.labels.items())),
        nominated_node="" if spec.node_name else status.nominated_node_name,
        scheduler=sys.intern(spec.scheduler_name),
        unschedulable=pod.unschedulable,
        claims=() if spec.node_name else tuple(f"{metadata.namespace}/{name}" for name in pod.claim_names),
        offered_at=(metadata.annotations.hold and metadata.creation_timestamp) or "",
        deleting=metadata.deletion_timestamp is not None,
        finished=pod.finished,
        rejection=rejection,
    )
