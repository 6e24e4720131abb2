"""The notes under an answer of `explain`: what to change, and what was not judged."""

from collections.abc import Iterator, Mapping, Sequence

from hostfit.api.names import DEFAULT_SCHEDULER, SCHEDULER_NAME
from hostfit.api.text import some
from hostfit.core import stock
from hostfit.core.explain.claims import ReplicaPlans
from hostfit.core.explain.dra import NO_HINT
from hostfit.core.explain.nodes import ClusterSnapshot, NodeVerdict, Placer, replicas_that_fit
from hostfit.core.explain.replicas import Forecast
from hostfit.core.explain.rollouts import WorkloadContext, needs_spare_room, surges_on_each_node
from hostfit.core.explain.subject import Subject
from hostfit.core.scheduling.pod_usage import selects
from hostfit.core.stock.offers import likely_meant, offered_by
from hostfit.core.stock.requests import requests_of
from hostfit.documents.workloads import POD_TEMPLATES, value_at

_RECREATE = "The Deployment needs strategy: Recreate (its spec.strategy.type), or a maxUnavailable of 1"


def notes_on(
    cluster: ClusterSnapshot, subject: Subject, around: WorkloadContext, forecast: Forecast, forbidden: Sequence[str]
) -> Iterator[str]:
    """`forbidden` names the kinds that the user may not list."""
    yield from resource_notes(cluster, subject)
    yield from update_notes(cluster, subject, around, forecast.plans, forecast.remaining)
    yield from placer_notes(subject, forecast.verdicts)
    yield from unjudged_notes(cluster, subject, around, forecast.plans, forbidden)
    if subject.view.spec.resource_claims and subject.pod.facts.demand.peak.cpus:
        yield f"its claims' devices and its CPUs may end up in different zones. {NO_HINT}"
    if not forecast.fits:
        yield from preemption_notes(cluster, subject, forecast.verdicts)


def placer_notes(subject: Subject, verdicts: Mapping[str, NodeVerdict]) -> Iterator[str]:
    scheduler = subject.view.spec.scheduler_name or DEFAULT_SCHEDULER
    if subject.placer is Placer.NONE:
        yield "nodeName bypasses every scheduler, so the pod goes to that node whether it fits or not"
    elif subject.placer is Placer.STOCK:
        rejected = any(one.rejection or one.admitted < one.copies for one in verdicts.values())
        risk = ", and so may bind a pod that the kubelet then rejects" if rejected else ""
        yield (
            f"its scheduler is {scheduler}, which does not look at zones{risk}. "
            f"One that does is schedulerName: {SCHEDULER_NAME}"
        )
        if scheduler != DEFAULT_SCHEDULER:
            yield f"{scheduler} is judged as if it were the default. If no scheduler has that name, the pod waits"


def resource_notes(cluster: ClusterSnapshot, subject: Subject) -> Iterator[str]:
    offered = offered_by(cluster.nodes)
    for name in sorted(requests_of(subject.pod.stock).keys() - offered) if cluster.nodes else ():
        meant = likely_meant(name, offered)
        yield f"no node offers {name}" + (f". The nearest name is {meant}" if meant else "")


def update_notes(
    cluster: ClusterSnapshot, subject: Subject, around: WorkloadContext, plans: ReplicaPlans, left: int
) -> Iterator[str]:
    """`left` counts the pods that are yet to be placed."""

    def room(where: ClusterSnapshot, pods: int) -> int:
        return replicas_that_fit(where.judge(subject.pod, pods, plans, subject.placer), pods, plans, admitted=True)

    earlier = [pod.facts for pod in around.own.earlier]
    if needs_spare_room(around.workload):
        if earlier and not room(cluster, 1):
            gone = cluster.without({pod.uid for pod in earlier})
            freed = ReplicaPlans(plans.first._replace(held=()), plans.usual._replace(held=()))
            if replicas_that_fit(gone.judge(subject.pod, 1, freed, subject.placer), 1, freed, admitted=True):
                holders = some([pod.name for pod in earlier])
                yield f"the update stalls: a new pod needs what {holders} holds until a new pod runs. {_RECREATE}"
        elif not earlier and subject.replicas and room(cluster, left + 1) == left:
            yield f"an update would stall, since there is no room for a new pod beside the old. {_RECREATE}"
    if surges_on_each_node(around.workload):
        taken = {pod.facts.node for pod in (*around.own.current, *around.own.earlier)}
        # Where it has a pod, a node needs room for one more, and elsewhere for two.
        verdicts = cluster.judge(subject.pod, 2, plans, subject.placer)
        if tight := sorted(node for node, one in verdicts.items() if one.admitted + (node in taken) == 1):
            yield f"an update would stall on {some(tight)}, with no room for a new pod beside the old. Remove maxSurge"
    if earlier and not subject.exists:
        yield f"the pods that its selector already matches ({len(earlier)}) are counted as staying"


def unjudged_notes(
    cluster: ClusterSnapshot, subject: Subject, around: WorkloadContext, plans: ReplicaPlans, forbidden: Sequence[str]
) -> Iterator[str]:
    if subject.unknown_keys:
        yield f"unknown fields are ignored: {some(subject.unknown_keys, 8)}"
    if forbidden and subject.has_claims:
        yield f"you may not list {' or '.join(forbidden)}, so its claims are judged only in part"
    unjudged = [name for name in stock.not_judged(subject.pod.stock) if name != stock.VOLUME_CLAIMS]
    if plans.first.has_unjudged or plans.usual.has_unjudged:
        unjudged.append(stock.VOLUME_CLAIMS)
    labels = value_at(subject.manifest, *POD_TEMPLATES.get(subject.kind, ()), "metadata", "labels")
    footprints = (pod.facts.footprint for pod in cluster.pods if pod.facts.node)
    avoided = {selector for footprint in footprints if footprint for selector in footprint.avoids}
    if selects(avoided, labels if isinstance(labels, dict) else {}):
        unjudged.append("other pods' anti-affinity")
    if unjudged:
        yield f"not judged, so the scheduler may still refuse a node: {', '.join(unjudged)}"
    if around.rules:
        yield f"its namespace has a {' and a '.join(around.rules)}, which may change or refuse a pod, and is not judged"


def preemption_notes(
    cluster: ClusterSnapshot, subject: Subject, verdicts: Mapping[str, NodeVerdict] | None = None
) -> Iterator[str]:
    """For a pod that fits nowhere. Zone preemption is judged, and kube-scheduler's own is not."""
    pod = subject.pod.facts
    outranked = {other.facts.node for other in cluster.pods if other.facts.node and other.facts.priority < pod.priority}
    objections = {node: verdict.objection for node, verdict in (verdicts or {}).items() if node in outranked}
    short = sorted(node for node, objection in objections.items() if objection and not objection.mismatches)
    if pod.may_preempt and subject.placer is not Placer.NONE and (short or (verdicts is None and outranked)):
        where = f" on {some(short)}, where the totals do not fit" if short else ""
        yield f"preemption is not judged{where}, and the scheduler may make room by evicting pods of lower priority"
