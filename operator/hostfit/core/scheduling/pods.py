"""What scheduling needs to know of a pod."""

import contextlib
import functools
import math
import sys
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.builtin import Pod, PodSpec
from hostfit.api.names import NOMINATED_CONDITION, SOURCE_LABEL
from hostfit.core.admission import Demand, Reason, demand_of
from hostfit.core.intern import shared
from hostfit.core.scheduling.pod_usage import PodUsage, as_allocated, usage_of

_REJECTIONS = frozenset(Reason)


class Rejection(NamedTuple):
    reason: str
    message: str
    predicted: str


class Nomination(Struct, frozen=True, gc=False, omit_defaults=True):
    """A node that the extender has chosen for an unbound pod. The pod's status holds it, as JSON in a condition."""

    node: str
    victims: tuple[str, ...] | None = None
    """The UIDs of the pods that a zone preemption evicts. None if kube-scheduler is only to try the node."""

    @property
    def is_preemption(self) -> bool:
        return self.victims is not None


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
    """Its claims as namespace/name, while the pod has no node."""
    offered_at: str = ""
    """When it was created, if it is another cluster's candidate and may not start yet."""
    deleting: bool = False
    finished: bool = False
    rejection: Rejection | None = None
    """The kubelet's rejection, if hostfit bound the pod and it has never run."""
    admitted: bool = False
    """Its kubelet has admitted it, and it has not ended."""
    footprint: PodUsage | None = None
    mounts: tuple[str, ...] = ()
    """The names of its claims."""
    has_resource_claims: bool = False
    may_preempt: bool = True
    """False for `preemptionPolicy: Never`, and for another cluster's pod."""
    started_at: float = math.inf
    is_static: bool = False
    """It is a static pod's mirror, whose eviction frees nothing."""
    nomination: Nomination | None = None

    @property
    def is_on_trial(self) -> bool:
        """Whether the extender has nominated a node only so that kube-scheduler tries it."""
        return self.nomination is not None and not self.nomination.is_preemption

    @property
    def may_wait_to_bind(self) -> bool:
        """From 1.35, kube-scheduler nominates such a pod for the node that it chose, though the pod preempts nobody."""
        return bool(self.claims) or self.has_resource_claims

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def pinned_claims(self) -> tuple[str, ...]:
        """Its claims as namespace/name, once the pod has a node."""
        if not (self.mounts and self.node) or self.finished:
            return ()
        return tuple(f"{self.namespace}/{name}" for name in self.mounts)


def _needs(spec: PodSpec) -> tuple[Demand, PodUsage]:
    """Every call and event for every replica has the same containers, so the result is cached."""
    return _needs_in(msgspec.json.encode(replace(spec, node_name="", volumes=())))


@functools.lru_cache(maxsize=1024)
def _needs_in(encoded: bytes) -> tuple[Demand, PodUsage]:
    spec = msgspec.json.decode(encoded, type=PodSpec)
    return shared(demand_of(spec)), shared(usage_of(spec))


def facts_of(pod: Pod) -> PodFacts:
    """Raises ValueError for resources that the API server would refuse."""
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    predicted, rejection = metadata.annotations.predicted, None
    if predicted and pod.finished and status.reason in _REJECTIONS:
        # A kubelet that restarts judges its running pods again.
        has_run = any(one.container_id for one in (*status.init_container_statuses, *status.container_statuses))
        rejection = None if has_run else Rejection(status.reason, status.message, predicted)
    demand, footprint = _needs(as_allocated(pod))
    mounts = tuple(pod.claim_names) if spec.volumes else ()
    return PodFacts(
        uid=metadata.uid,
        namespace=sys.intern(metadata.namespace),
        name=metadata.name,
        demand=demand,
        node=sys.intern(spec.node_name),
        priority=spec.priority,
        labels=shared(tuple(metadata.labels.items())),
        nominated_node="" if spec.node_name else status.nominated_node_name,
        scheduler=sys.intern(spec.scheduler_name),
        unschedulable=pod.unschedulable,
        claims=() if spec.node_name else tuple(f"{metadata.namespace}/{name}" for name in mounts),
        offered_at=(metadata.annotations.hold and metadata.creation_timestamp) or "",
        deleting=metadata.deletion_timestamp is not None,
        finished=pod.finished,
        rejection=rejection,
        admitted=not pod.finished and (status.start_time is not None or status.phase == "Running"),
        footprint=footprint,
        mounts=mounts,
        has_resource_claims=bool(spec.resource_claims),
        may_preempt=spec.preemption_policy != "Never" and SOURCE_LABEL not in metadata.labels,
        started_at=_seconds(status.start_time),
        is_static=metadata.annotations.static_uid is not None,
        nomination=None if spec.node_name else _nomination(pod),
    )


def _seconds(time: str | None) -> float:
    """A pod that has not started counts as the youngest."""
    try:
        return datetime.fromisoformat(time).timestamp() if time else math.inf
    except ValueError:
        return math.inf


def _nomination(pod: Pod) -> Nomination | None:
    for condition in pod.status.conditions:
        if condition.type == NOMINATED_CONDITION:
            with contextlib.suppress(msgspec.DecodeError):
                return msgspec.json.decode(condition.message, type=Nomination)
    return None
